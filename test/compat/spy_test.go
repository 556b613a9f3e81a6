//go:build cgo

package compat

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/test/rig"
)

// The groups of these are a function's name, parameters and result.
var (
	importLine = regexp.MustCompile(`\(import "\w+" "\w+" \(func \$(\w+)(?: \(param ([\w ]+)\))?(?: \(result (\w+)\))?\)\)`)
	exportLine = regexp.MustCompile(`\(func \$(\w+) \(export "\w+"\)((?: \(param \$\w+ i32\))*)(?: \(result (\w+)\))?`)
	paramName  = regexp.MustCompile(`\(param \$\w+|\)`)
)

// spyOn returns abi1.wat with a function around each import and export, which logs "called NAME." once in an
// instance, and the names. That of the import liar also changes its result.
func spyOn(text, liar string) (spied string, names []string) {
	var added strings.Builder
	wrap := func(head, inner string, function []string) {
		name, params, result := function[1], paramName.ReplaceAllString(function[2], ""), function[3]
		message, at := "called "+name+".", 32768+64*len(names) // abi1.wat leaves this memory alone
		names = append(names, name)
		fmt.Fprintf(&added, "(data (i32.const %d) %q) (global $saw.%s (mut i32) (i32.const 0))\n", at, message, name)
		fmt.Fprintf(&added, "(func %s (param %s) (result %s)\n", head, params, result)
		fmt.Fprintf(&added, "(if (i32.eqz (global.get $saw.%s)) (then (call $host.log (i32.const 4) (i32.const %d) (i32.const %d))))\n", name, at, len(message))
		fmt.Fprintf(&added, "(global.set $saw.%s (i32.const 1))\n", name)
		for n := range strings.Fields(params) {
			fmt.Fprintf(&added, "(local.get %d) ", n)
		}
		fmt.Fprintf(&added, "(call %s) ", inner)
		if name == liar {
			fmt.Fprintf(&added, "(%s.sub (%[1]s.const 7))", result)
		}
		added.WriteString(")\n")
	}
	text = importLine.ReplaceAllStringFunc(text, func(line string) string {
		function := importLine.FindStringSubmatch(line)
		wrap("$"+function[1], "$host."+function[1], function)
		return strings.Replace(line, "$", "$host.", 1)
	})
	text = exportLine.ReplaceAllStringFunc(text, func(line string) string {
		function := exportLine.FindStringSubmatch(line)
		export := fmt.Sprintf("(export %q)", function[1])
		wrap(export, "$"+function[1], function)
		return strings.Replace(line, export, "", 1)
	})
	return strings.TrimSuffix(strings.TrimSpace(text), ")") + added.String() + ")", names
}

func TestEveryImportAndExportIsCalled(t *testing.T) {
	text, names := spyOn(source(t, "abi1.wat"), "")
	if len(names) != 20+46+15 {
		t.Fatalf("found %d functions: %q", len(names), names)
	}
	onEachEngine(t, func(t *testing.T, engine string) {
		log := flow(t, engine, assemble(t, text))
		for _, name := range names {
			if !strings.Contains(log, "called "+name+".") {
				t.Errorf("%s was not called", name)
			}
		}
	})
}

// This is what makes the other tests' success mean that the host's answers were right.
func TestEveryWrongAnswerIsNoticed(t *testing.T) {
	t.Parallel()
	text, p := source(t, "abi1.wat"), startPeer(t, func(...any) {})
	try := func(liar string) error {
		spied, _ := spyOn(text, liar)
		target := newTarget(t, sandbox.Engines()[0], assemble(t, spied), p)
		instance := target.start()
		defer instance.Close()
		ctx, epoch := t.Context(), abi.Epoch{Stage: strings.Repeat("0", 32), Mode: abi.Local}
		if _, err := instance.Open(ctx, target.sink()); err != nil {
			return err
		}
		if err := instance.BeginEpoch(ctx, epoch); err != nil {
			return err
		}
		if _, err := instance.Write(dropBadRows(ctx), rows(t, 2, nil, 4)); err != nil {
			return err
		}
		if _, err := instance.Barrier(ctx, epoch); err != nil {
			return err
		}
		_, err := target.read()
		return err
	}
	rig.Must(t, try(""))
	for _, function := range importLine.FindAllStringSubmatch(text, -1) {
		if function[3] != "" && try(function[1]) == nil {
			t.Errorf("a wrong result of %s goes unnoticed", function[1])
		}
	}
}
