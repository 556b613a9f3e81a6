package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/trust"
)

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "keygen NAME",
		Short:   "Make a pair of signing keys, NAME.key and NAME.pub",
		Example: "  sinkhost plugin keygen acme",
		Long: `Make a pair of Ed25519 keys in PEM. NAME.key signs, and only its owner can read it; NAME.pub is for
those who are to trust it. Neither file is ever overwritten.`,
		Args: cobra.ExactArgs(1),
		RunE: work(func(_ *cobra.Command, args []string) error {
			name := strings.TrimSuffix(args[0], ".key")
			if name == "" || strings.HasSuffix(name, "/") {
				return errors.New("give the keys a name, such as release")
			}
			key, private, public, err := trust.Generate()
			if err == nil {
				err = createFile(name+".key", private, 0o600)
			}
			if err == nil {
				if err = createFile(name+".pub", public, 0o644); err != nil {
					_ = os.Remove(name + ".key")
				}
			}
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%w, and a key is never overwritten; choose another name", err)
			} else if err == nil {
				fmt.Printf("wrote %s.key, which is secret, and %[1]s.pub, which is %s\n", name, key)
			}
			return err
		}),
	}
}

func signCommand() *cobra.Command {
	var keyFile, output string
	cmd := &cobra.Command{
		Use:     "sign FILE --key KEY",
		Short:   "Add a signature to a module",
		Example: "  sinkhost plugin sign acme.wasm --key acme.key",
		Long:    "Add a signature to a module, beside those that it has. The file's SHA-256 changes.",
		Args:    cobra.ExactArgs(1),
		RunE: work(func(_ *cobra.Command, args []string) error {
			private, err := trust.LoadPrivate(keyFile)
			if err != nil {
				return fmt.Errorf("--key: %w", err)
			}
			p, wasm, err := registry.Read(args[0])
			if err != nil {
				return err
			}
			if wasm, err = trust.Sign(wasm, private); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			path := cmp.Or(output, args[0])
			if err = replaceFile(path, wasm); err == nil {
				fmt.Printf("signed %s %s in %s with %s\n", p.Name, p.Manifest.Version, path, trust.Public(private))
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "PEM `file` of the private key")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the signed module to this `file`, and leave FILE as it is")
	_ = cmd.MarkFlagRequired("key")
	return cmd
}

// trustFlag must be a command's first, since the environment can set it and no other.
func trustFlag(cmd *cobra.Command) *[]string {
	keys := cmd.Flags().StringArray("trust-key", nil, "require a signature by this `key`, or by another that is given: a PEM file or ed25519:HEX; repeatable")
	allowEnvironment(cmd.Flags())
	return keys
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "verify FILE --trust-key KEY",
		Short:   "Check that a trusted key has signed a module",
		Example: "  sinkhost plugin verify acme.wasm --trust-key acme.pub",
		Args:    cobra.ExactArgs(1),
	}
	keys := trustFlag(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if len(*keys) == 0 {
			return errors.New("give --trust-key, since anyone can sign a module; `sinkhost plugin inspect` shows who has")
		}
		return nil
	}
	cmd.RunE = work(func(_ *cobra.Command, args []string) error {
		rule, err := trust.LoadRule(*keys, trust.ReadKeyFile)
		if err != nil {
			return err
		}
		p, _, err := registry.Read(args[0])
		if err != nil {
			return err
		} else if !rule.Admits(p.Signers) {
			return fmt.Errorf("%s is not signed by a trusted key: %w", args[0], trust.Explain(p.Signers, p.Flaw))
		}
		for _, key := range p.Signers {
			if slices.Contains(rule.Keys, key) {
				fmt.Printf("%s is signed by %s\n", p, key)
			}
		}
		return nil
	})
	return cmd
}
