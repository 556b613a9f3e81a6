package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host/oci"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/trust"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/internal/randomid"
)

func distributionCommands() []*cobra.Command {
	return []*cobra.Command{keygenCommand(), signCommand(), verifyCommand(), publishCommand(), pullCommand()}
}

const aboutLogins = `

The login is Docker's: config.json in $DOCKER_CONFIG or ~/.docker, with its credential helpers.`

// registryFlags adds the flags that say how a registry is reached, and returns what makes a client of them.
func registryFlags(cmd *cobra.Command) func() (oci.Client, error) {
	plain := cmd.Flags().Bool("plain-http", false, "do without TLS, which is the default for a registry on loopback unless --ca is given")
	ca := cmd.Flags().String("ca", "", "PEM `file` of the authority that signed the registry's certificate")
	return func() (client oci.Client, err error) {
		if cmd.Flags().Changed("plain-http") {
			client.PlainHTTP = plain
		}
		if *ca != "" {
			client.CA, err = os.ReadFile(*ca)
		}
		return client, err
	}
}

func publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "publish FILE HOST/REPOSITORY[:TAG]",
		Short:   "Upload a module to an OCI registry",
		Long:    "Upload a module to an OCI registry, and print the reference that names it for good. Without a tag,\nthe module's version is the tag." + aboutLogins,
		Example: "  sinkhost plugin publish acme.wasm registry.example.com/connectors/acme",
		Args:    cobra.ExactArgs(2),
	}
	connect := registryFlags(cmd)
	cmd.RunE = work(func(cmd *cobra.Command, args []string) error {
		p, wasm, err := registry.Read(args[0])
		if err != nil {
			return err
		} else if p.Flaw != nil {
			return fmt.Errorf("%s: %w; build and sign it again", args[0], p.Flaw)
		}
		client, err := connect()
		if err != nil {
			return err
		}
		exact, err := client.Publish(cmd.Context(), args[1], wasm, p.Manifest)
		if err == nil {
			fmt.Println("published", exact)
		}
		return err
	})
	return cmd
}

func pullCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pull HOST/REPOSITORY{:TAG | @sha256:DIGEST}",
		Short:   "Download a module from an OCI registry into NAME.wasm",
		Long:    "Download a module from an OCI registry into NAME.wasm. Nothing is written until it has passed every check." + aboutLogins,
		Example: "  sinkhost plugin pull registry.example.com/connectors/acme:1.0.0 --trust-key acme.pub",
		Args:    cobra.ExactArgs(1),
	}
	keys := trustFlag(cmd)
	connect := registryFlags(cmd)
	output := cmd.Flags().StringP("output", "o", "", "write the module to this `file`, or into this folder")
	cmd.RunE = work(func(cmd *cobra.Command, args []string) error {
		rule, err := trust.LoadRule(*keys, trust.ReadKeyFile)
		if err != nil {
			return err
		}
		client, err := connect()
		if err != nil {
			return err
		}
		wasm, exact, err := client.Pull(cmd.Context(), args[0], registry.MaxSize)
		if err != nil {
			return err
		}
		m, err := manifest.Extract(wasm)
		if err != nil {
			return fmt.Errorf("%s is no connector: %w", exact, err)
		}
		signers, flaw := trust.Signers(wasm)
		if !rule.Admits(signers) {
			return fmt.Errorf("%s is not signed by a trusted key: %w; nothing was written", exact, trust.Explain(signers, flaw))
		}
		path := *output
		if info, err := os.Stat(path); path == "" || err == nil && info.IsDir() {
			path = filepath.Join(path, m.Name+".wasm")
		}
		if err := replaceFile(path, wasm); err != nil {
			return err
		}
		fmt.Printf("pulled %s %s from %s into %s\n", m.Name, m.Version, exact, path)
		if flaw != nil {
			fmt.Fprintln(os.Stderr, "Its signatures do not count:", flaw)
		}
		return nil
	})
	return cmd
}

// replaceFile never shows half a module, which a host that watches the file would have to wait out.
func replaceFile(path string, content []byte) error {
	mode := os.FileMode(0o666)
	if info, err := os.Stat(path); err == nil {
		if mode = info.Mode(); !mode.IsRegular() {
			return fmt.Errorf("%s is not a regular file", path)
		} else if old, _ := registry.ReadFile(path); bytes.Contains(old[:min(len(old), 64)], []byte("-----BEGIN")) {
			return fmt.Errorf("%s is a key and no module, and a key is never overwritten", path)
		} else if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	partial := filepath.Join(filepath.Dir(path), ".sinkhost-"+randomid.New())
	err := createFile(partial, content, mode)
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// createFile fails if the name is taken, and leaves no half of a file.
func createFile(path string, content []byte, mode os.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
