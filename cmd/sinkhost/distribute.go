package main

import "github.com/spf13/cobra"

func distributionCommands() []*cobra.Command { return nil }
