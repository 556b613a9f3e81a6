package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sinkhost/sinkhost/host/kit"
)

var languages = []string{"go", "rust", "c"}

func newCommand() *cobra.Command {
	var lang string
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Make the folder NAME, with a working connector and its SDK",
		Long: `Make the folder NAME, with a small exactly-once connector that writes JSON lines into a folder, its
manifest, a test, a README and the SDK.`,
		Example: "  sinkhost plugin new acme --lang rust",
		Args:    cobra.ExactArgs(1),
		PreRunE: func(*cobra.Command, []string) error {
			if !slices.Contains(languages, lang) {
				return fmt.Errorf("--lang %q is not go, rust or c", lang)
			}
			return nil
		},
		RunE: work(func(_ *cobra.Command, args []string) error {
			if err := kit.New(args[0], lang); err != nil {
				return err
			}
			dir, err := filepath.Abs(args[0])
			fmt.Printf("made %s. Next, in that folder:\n  sinkhost plugin build\n  sinkhost plugin test %s.wasm\n", dir, filepath.Base(dir))
			return err
		}),
	}
	cmd.Flags().StringVar(&lang, "lang", "go", "the `language`: go, rust or c")
	return cmd
}

func buildCommand() *cobra.Command {
	var output, module string
	cmd := &cobra.Command{
		Use:     "build [FOLDER]",
		Short:   "Compile the Go, Rust or C connector in a folder into NAME.wasm",
		Example: "  sinkhost plugin build\n  sinkhost plugin build acme -o acme.wasm",
		Args:    cobra.MaximumNArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) (err error) {
			dir, path := append(args, ".")[0], ""
			if module != "" {
				path, err = kit.Wrap(dir, module, output)
			} else {
				path, err = kit.Build(cmd.Context(), dir, output, os.Stderr)
			}
			if err == nil {
				fmt.Println("built", path)
			}
			return err
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the module to this `file`")
	cmd.Flags().StringVar(&module, "module", "", "compile nothing, and add the manifest to this `file` from another toolchain")
	return cmd
}

func sdkCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "sdk [FOLDER]",
		Short:   "Replace a connector's folder sinkhost-sdk by the SDK of this release",
		Example: "  sinkhost plugin sdk acme",
		Args:    cobra.MaximumNArgs(1),
		RunE: work(func(_ *cobra.Command, args []string) error {
			folder, err := kit.RenewSDK(append(args, ".")[0])
			if err == nil {
				fmt.Println("wrote", folder)
			}
			return err
		}),
	}
}
