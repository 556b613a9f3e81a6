package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

func (p *probe) fail(context.Context) (string, error) {
	return "", fmt.Errorf("outer: %w", abi.Errorf(abi.ErrorKind(p.Text), "inner"))
}

func (p *probe) panic(context.Context) (string, error) { panic(p.Text) }

func (p *probe) exit(context.Context) (string, error) {
	os.Exit(p.Count)
	return "", nil
}

func descend(depth int) int {
	if depth < 0 {
		return 0
	}
	return descend(depth+1) + 1
}

func (p *probe) recurse(context.Context) (string, error) {
	debug.SetMaxStack(8 << 20) // more than wasmtime's stack holds, and quick to reach on wazero
	return strconv.Itoa(descend(0)), nil
}

// hoard holds Count MiB.
func (p *probe) hoard(context.Context) (string, error) {
	var held [][]byte
	for range p.Count {
		held = append(held, make([]byte, 1<<20))
	}
	return strconv.Itoa(len(held)), nil
}

func (p *probe) spin(context.Context) (string, error) {
	fmt.Fprintln(os.Stderr, "about to spin")
	for p.Count >= 0 {
		p.Count ^= 1
	}
	return "", nil
}

// sleep sleeps for Count milliseconds, and answers with how many passed.
func (p *probe) sleep(context.Context) (string, error) {
	began := time.Now()
	time.Sleep(time.Duration(p.Count) * time.Millisecond)
	return strconv.FormatInt(time.Since(began).Milliseconds(), 10), nil
}

// plod computes for Count milliseconds, and writes to Path all the while.
func (p *probe) plod(context.Context) (string, error) {
	file, err := os.Create(p.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	for end := time.Now().Add(time.Duration(p.Count) * time.Millisecond); err == nil && time.Now().Before(end); {
		_, err = file.WriteAt([]byte("x"), 0)
	}
	return "done", err
}

func (p *probe) clock(context.Context) (string, error) {
	return time.Now().Format(time.RFC3339Nano), nil
}

func (p *probe) random(context.Context) (string, error) { return rand.Text(), nil }

func (p *probe) speak(context.Context) (string, error) {
	slog.Debug("quiet")
	slog.With("from", "host").WithGroup("g").Warn("loud", "n", 7)
	slog.Error("long", "text", strings.Repeat("y", 10_000))
	fmt.Println("first line\nsecond line")
	fmt.Fprint(os.Stderr, "unfinished \xff")
	return fmt.Sprint(len(os.Args), len(os.Environ())), nil
}
