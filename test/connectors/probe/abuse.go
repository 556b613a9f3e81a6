package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"os"
	"strings"
)

// chatter logs Count times in every way.
func (p *probe) chatter(context.Context) (string, error) {
	line := strings.Repeat("chatter ", 100)
	for range p.Count {
		slog.Error(line)
		fmt.Println(line)
	}
	return "", nil
}

// grab opens Path Count times, and closes nothing.
func (p *probe) grab(context.Context) (string, error) {
	for range p.Count {
		file, err := os.OpenFile(p.Path, os.O_RDWR|os.O_CREATE, 0o644)
		if err != nil {
			return "", err
		}
		p.files = append(p.files, file)
	}
	return "", nil
}

// fill writes Count MiB to Path. If Text is "unseen", it first takes the file's name away.
func (p *probe) fill(context.Context) (string, error) {
	file, err := os.Create(p.Path)
	if p.files = append(p.files, file); err == nil && p.Text == "unseen" {
		err = os.Remove(p.Path)
	}
	for block, n := make([]byte, 1<<20), 0; n < p.Count && err == nil; n++ {
		_, err = file.Write(block)
	}
	return "", err
}

// bloat answers with Count MiB of metadata.
func (p *probe) bloat(context.Context) (string, error) { return strings.Repeat("x", p.Count<<20), nil }

// tell lets Text out as a careless connector would, and then as To says: in an error, a panic or its
// metadata.
func (p *probe) tell(context.Context) (string, error) {
	slog.Warn("the text is "+p.Text, p.Text, base64.StdEncoding.EncodeToString([]byte(p.Text)))
	fmt.Printf("%q\n", p.Text)
	fmt.Fprint(os.Stderr, p.Text[:len(p.Text)/2])
	fmt.Fprintln(os.Stderr, p.Text[len(p.Text)/2:])
	switch p.To {
	case "error":
		return "", fmt.Errorf("cannot log in with %s", p.Text)
	case "panic":
		panic("cannot log in with " + p.Text)
	case "metadata":
		return p.Text, nil
	}
	return "", nil
}
