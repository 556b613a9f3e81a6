// Package progress shows pipelines in the foreground to the person who runs them.
package progress

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/sinkhost/sinkhost/host/pipeline"
)

const redrawEvery = 200 * time.Millisecond

// Screen is a file that, if it is a terminal, keeps a line for each pipeline below what is written to it.
type Screen struct {
	file  *os.File
	mu    sync.Mutex
	lines []string
}

// NewScreen returns a screen without lines.
func NewScreen(file *os.File) *Screen { return &Screen{file: file} }

// Write takes whole lines of the log.
func (s *Screen) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(text), s.draw(string(text), s.lines)
}

func (s *Screen) draw(above string, lines []string) error {
	var out strings.Builder
	if len(s.lines) > 0 {
		fmt.Fprintf(&out, "\r\x1b[%dA\x1b[J", len(s.lines))
	}
	out.WriteString(above)
	for _, line := range lines {
		out.WriteString(line + "\n")
	}
	s.lines = lines
	_, err := s.file.WriteString(out.String())
	return err
}

func (s *Screen) replace(lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.draw("", lines) // rows matter more than a terminal that has gone
}

// Show keeps the lines current until the result is called, which removes them and says how long that was.
func (s *Screen) Show(all []*pipeline.Foreground) (stop func() time.Duration) {
	began, stopped := time.Now(), make(chan struct{})
	var drawing sync.WaitGroup
	if fd := int(s.file.Fd()); term.IsTerminal(fd) && os.Getenv("TERM") != "dumb" {
		gauges := make([]gauge, len(all))
		drawing.Go(func() {
			defer s.replace(nil)
			for {
				width, height, _ := term.GetSize(fd)
				if width <= 0 || height <= 1 {
					width, height = 80, 24
				}
				var lines []string
				for i, p := range all[:min(len(all), height-1)] {
					lines = append(lines, gauges[i].line(time.Now(), p.Status(), width-1))
				}
				s.replace(lines)
				select {
				case <-stopped:
					return
				case <-time.After(redrawEvery):
				}
			}
		})
	}
	return func() time.Duration {
		close(stopped)
		drawing.Wait()
		return time.Since(began)
	}
}
