//go:build !linux

package wasi

import "os"

func startWriteback(*os.File) {}
