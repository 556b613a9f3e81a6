package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

func (b *bench) command(program string, args ...string) {
	if output, err := exec.CommandContext(b.ctx, program, args...).CombinedOutput(); err != nil {
		check(fmt.Errorf("%s: %w\n%s", program, err, output))
	}
}

// jvm stays warm between runs. It does its work once for each line of input, and prints the nanoseconds.
type jvm struct {
	*exec.Cmd
	orders  io.WriteCloser
	answers io.Reader
}

func (b *bench) startJava(java string, args ...string) jvm {
	cmd := exec.CommandContext(b.ctx, java, args...)
	cmd.Stderr = os.Stderr
	j := jvm{cmd, must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
	check(cmd.Start())
	return j
}

func (j jvm) ask(order any) (took time.Duration) {
	must(fmt.Fprintln(j.orders, order))
	must(fmt.Fscanln(j.answers, &took))
	return took
}

func (j jvm) stop() {
	_ = j.orders.Close()
	_ = j.Wait()
}
