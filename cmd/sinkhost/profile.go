//go:build profile

package main

import (
	"log"
	"os"
	"runtime/pprof"

	"github.com/spf13/cobra"
)

// A binary built with the tag "profile" writes a CPU profile to the file that SINKHOST_PROFILE names.
func init() {
	file, err := os.Create(os.Getenv("SINKHOST_PROFILE"))
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	cobra.OnFinalize(pprof.StopCPUProfile)
}
