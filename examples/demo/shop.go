package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

const ordersPerFile = 1000

// shop places orders with the ids from 1 up, five files a second.
type shop struct {
	dir     string
	placed  atomic.Int64
	stop    context.CancelFunc
	placing sync.WaitGroup
	err     error
}

func (s *shop) open() {
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.placing.Go(func() {
		for ; ctx.Err() == nil && s.err == nil; time.Sleep(200 * time.Millisecond) {
			s.err = s.place()
		}
	})
}

func (s *shop) place() error {
	first, text := s.placed.Load()+1, []byte("id,customer,total\n")
	for id := first; id < first+ordersPerFile; id++ {
		text = fmt.Appendf(text, "%d,customer %d,%d.%02d\n", id, id%97, id%250, id%100)
	}
	s.placed.Add(ordersPerFile)
	return os.WriteFile(filepath.Join(s.dir, fmt.Sprintf("%09d.csv", first)), text, 0o644)
}

// close returns how many it has placed.
func (s *shop) close() (int64, error) {
	if s.stop != nil {
		s.stop()
	}
	s.placing.Wait()
	return s.placed.Load(), s.err
}
