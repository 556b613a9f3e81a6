package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

// inspection is what `plugin inspect --json` prints.
type inspection struct {
	admin.Plugin
	SignatureError string `json:"signature_error,omitempty"`
	sandbox.Outline
	Grants []neededGrant `json:"grants"`
}

// neededGrant is a flag of serve, with either its value or the property whose value it takes.
type neededGrant struct {
	Flag     string `json:"flag"`
	Value    string `json:"value,omitempty"`
	Property string `json:"property,omitempty"`
}

func inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inspect FILE",
		Short:   "Show what a module is and what it will ask for, without compiling or running it",
		Example: "  sinkhost plugin inspect acme.wasm",
		Args:    cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = work(func(_ *cobra.Command, args []string) error {
		p, wasm, err := registry.Read(args[0])
		if err != nil {
			return err
		}
		found := inspection{Plugin: admin.DescribePlugin(p), Outline: sandbox.Inspect(wasm, p.Manifest.Guarantee)}
		if found.Grants = found.grants(); p.Flaw != nil {
			found.SignatureError = p.Flaw.Error()
		}
		if *asJSON {
			return printJSON(found)
		}
		return found.print()
	})
	return cmd
}

const allowNet, allowDir, maxMemory = "--allow-net", "--allow-dir", "--max-memory"

func (in inspection) grants() []neededGrant {
	all := []neededGrant{}
	for _, address := range in.Addresses {
		all = append(all, neededGrant{Flag: allowNet, Value: address})
	}
	for _, p := range in.Properties {
		if p.Type == abi.AddressProperty || p.Type == abi.LocationProperty && slices.Contains(in.Abilities, sandbox.Network) {
			all = append(all, neededGrant{Flag: allowNet, Property: p.Name})
		}
		if p.Type == abi.FolderProperty || p.Type == abi.LocationProperty || p.Type == abi.PEMProperty {
			all = append(all, neededGrant{Flag: allowDir, Property: p.Name})
		}
	}
	if in.InitialMemory > defaultMemoryMiB<<20 {
		all = append(all, neededGrant{Flag: maxMemory, Value: fmt.Sprint((in.InitialMemory+1<<20-1)>>20, "MiB")})
	}
	return all
}

func (in inspection) print() error {
	table := newTable(in.Name + " " + in.Version)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = oneLine(cells[i])
		}
		_, _ = fmt.Fprintln(table, strings.TrimRight("  "+strings.Join(cells, "\t"), "\t"))
	}
	heading := func(text string) { _, _ = fmt.Fprintf(table, "\n%s\n", text) }
	fact := func(name, value string) {
		if value != "" {
			row(name, value)
		}
	}
	fact("Description", in.Description)
	fact("SHA-256", in.SHA256)
	fact("Size", humanize.IBytes(uint64(in.Size)))
	if len(in.Signers) == 0 {
		fact("Signed by", strings.TrimSuffix("nobody: "+in.SignatureError, ": "))
	}
	for _, key := range in.Signers {
		fact("Signed by", string(key))
	}
	fact("ABI", fmt.Sprint(in.ABI))
	fact("Guarantee", string(in.Guarantee))
	fact("Sink types", listed(in.SinkTypes))
	fact("Features", listed(in.Features))
	for _, alias := range in.Aliases {
		if alias.Property != "" {
			alias.Name += fmt.Sprintf(", where %s starts with %q", alias.Property, alias.Prefix)
		}
		fact("Answers to", alias.Name)
	}
	fact("Fixed addresses", listed(in.Addresses))
	if in.InitialMemory > 0 || in.Problem == "" { // or else its imports may not have been read
		fact("Can use", cmp.Or(listed(in.Abilities), "nothing but its own memory and the log"))
		fact("Initial memory", humanize.IBytes(uint64(in.InitialMemory)))
		fact("Optional exports", cmp.Or(listed(in.OptionalExports), "none"))
	}
	fact("Missing imports", listed(in.MissingImports))
	fact("Cannot run here", in.Problem)
	if len(in.Properties) > 0 {
		heading("Properties")
	}
	for _, p := range in.Properties {
		row(p.Name, traits(p), p.Description)
	}
	if len(in.Grants) > 0 {
		heading("Flags that would grant what it declares")
	}
	for _, g := range in.Grants {
		row(in.spell(g))
	}
	if slices.Contains(in.Abilities, sandbox.Network) || slices.Contains(in.Abilities, sandbox.Files) {
		heading("Under `serve` it can reach all that its tenant is granted, whatever it declares.")
	}
	return table.Flush()
}

func listed[S ~string](items []S) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, string(item))
	}
	return strings.Join(texts, ", ")
}

func traits(p abi.Property) string {
	all := []string{string(cmp.Or(p.Type, abi.StringProperty))}
	if p.Required {
		all = append(all, "required")
	}
	if p.Secret {
		all = append(all, "secret")
	}
	if p.Default != "" {
		all = append(all, fmt.Sprintf("default %.30s", p.Default))
	}
	return listed(all)
}

var plainAddress = regexp.MustCompile(`^[A-Za-z0-9._-]+:[0-9]+$`)

// spell quotes what the module has written, since the line is there to be pasted into a shell.
func (in inspection) spell(g neededGrant) (flag, reason string) {
	switch {
	case g.Flag == maxMemory:
		return g.Flag + " " + g.Value, "at least, for its initial memory"
	case g.Property == "" && plainAddress.MatchString(g.Value):
		return g.Flag + " " + g.Value, "always"
	case g.Property == "" && strings.ContainsAny(g.Value, "*/"):
		return g.Flag + " " + quoted(g.Value), "always; this is MANY addresses"
	case g.Property == "":
		return g.Flag + " " + quoted(g.Value), "always"
	}
	flag, reason = g.Flag+" FOLDER", "for "+g.Property
	if g.Flag == allowNet {
		flag = g.Flag + " HOST:PORT"
	}
	switch p := in.Properties[slices.IndexFunc(in.Properties, func(p abi.Property) bool { return p.Name == g.Property })]; {
	case p.Type == abi.PEMProperty:
		reason += ", if that names a file"
	case p.Type == abi.LocationProperty && g.Flag == allowNet:
		reason += ", if that is a URL"
	case p.Type == abi.LocationProperty:
		reason += ", if that is a folder"
	case p.Default != "":
		reason += ", which is " + p.Default + " by default"
	}
	return flag, reason
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
