package file

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/file/listing"
)

// spools has a *spool for each standard input. The input can be read only once, and a source may be
// opened many times, so its copy lasts as long as the process.
var spools sync.Map

// spool is a copy of standard input in a file without a name.
type spool struct {
	pipeline string
	file     *os.File
	disk     quota.Hold
	// stamp tells this input from that of any other run. It and err are set when done is closed.
	stamp listing.Stamp
	err   error
	done  chan struct{}
}

func spoolOf(ctx context.Context, env *source.Env) (*spool, error) {
	if env.Stdin == nil {
		return nil, source.Bad("path", "- is standard input, which only a pipeline under sinkhost run has; name a file")
	}
	found, started := spools.LoadOrStore(env.Stdin, &spool{pipeline: env.Pipeline, disk: env.Account.Hold(quota.Disk), done: make(chan struct{})})
	s := found.(*spool)
	if s.pipeline != env.Pipeline {
		return nil, source.Bad("path", "pipeline %q already reads standard input", s.pipeline)
	} else if !started {
		// A read of standard input cannot be interrupted, so this ends with the input or the process.
		go s.copy(env.TempDir, env.Stdin)
	}
	select {
	case <-s.done:
		return s, s.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *spool) copy(folder string, stdin io.Reader) {
	defer close(s.done)
	var err error
	if s.file, err = os.CreateTemp(folder, "stdin-"); err == nil {
		_ = os.Remove(s.file.Name())
		if s.stamp.Size, err = io.Copy(s, stdin); err != nil {
			_ = s.file.Close()
			s.disk.Release()
		}
	}
	if s.stamp.Modified = time.Now().UnixNano(); err != nil {
		s.err = abi.Errorf(abi.KindOf(err), "cannot copy standard input to a temporary file: %w", err)
	}
}

func (s *spool) Write(p []byte) (int, error) {
	if err := s.disk.Set(context.Background(), s.disk.Size()+int64(len(p))); err != nil {
		return 0, err
	}
	return s.file.Write(p)
}
