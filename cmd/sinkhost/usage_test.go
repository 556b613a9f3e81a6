package main

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		if cmd.Name() != "completion" { // the library's, for each shell
			eachCommand(sub, visit)
		}
	}
}

var exampleCall = regexp.MustCompile(`sinkhost (?:'[^']*'|[^>)\n])+`)

func TestEveryCommandHasExamplesThatFit(t *testing.T) {
	eachCommand(rootCommand(), func(cmd *cobra.Command) {
		calls := exampleCall.FindAllString(strings.ReplaceAll(cmd.Example, "\\\n", ""), -1)
		if len(calls) == 0 || cmd.Short == "" || strings.HasSuffix(cmd.Short, ".") {
			t.Errorf("%s needs an example, and a summary without a full stop", cmd.CommandPath())
		}
		for _, call := range calls {
			words := regexp.MustCompile(`'[^']*'|\S+`).FindAllString(call, -1)
			found, args, err := rootCommand().Find(words[1:])
			if err == nil {
				err = found.ParseFlags(args)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err != nil || !strings.HasPrefix(found.CommandPath(), cmd.CommandPath()) {
				t.Errorf("%s has the example %q: %v", cmd.CommandPath(), call, err)
			}
		}
	})
}

func TestWrongCallsAreToldFromFailures(t *testing.T) {
	for call, want := range map[string]struct {
		code int
		says string
	}{
		"statsu":                          {2, `the nearest is "status"`},
		"plugin psuh":                     {2, `the nearest is "push"`},
		"help sink timelin":               {2, `the nearest is "timeline"`},
		"completion bsh":                  {2, `the nearest is "bash"`},
		"sink skip orders":                {2, "write sinkhost sink skip SINK EPOCH"},
		"status now":                      {2, "write sinkhost status"},
		"tenant token":                    {2, "write sinkhost tenant token {TENANT | --operator}"},
		"serve --lisen x":                 {2, "--lisen"},
		"serve --listen 50051":            {2, "write HOST:PORT"},
		"serve --allow-net 5432":          {2, "write HOST:PORT"},
		"plugin inspect missing.wasm":     {1, "missing.wasm"},
		"status --data " + t.TempDir():    {1, "holds no journal"},
		"help sink timeline":              {0, ""},
		"pipeline handoff orders nothing": {2, "GROUP"},
	} {
		root := rootCommand()
		root.SetArgs(strings.Fields(call))
		root.SetOut(io.Discard)
		if err := root.ExecuteContext(t.Context()); exitCode(err) != want.code || err != nil && !strings.Contains(err.Error(), want.says) {
			t.Errorf("sinkhost %s: status %d: %v", call, exitCode(err), err)
		}
	}
}
