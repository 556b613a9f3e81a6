package stage

import (
	"bufio"
	"context"
	"io"
	"strconv"

	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/plugins/internal/store/disk"
)

// scratch keeps what does not fit in memory in numbered files of a stage, since a writer may have no other
// place. Only the instance that wrote them reads them, so their form has no version.
type scratch struct {
	files store.Store
	// prefix precedes the number in a location.
	prefix string
	runs   []string
	// open has some that are being read, which saves a request for each read on S3.
	open map[int]store.Reader
}

func (p *Place) scratch(name string) *scratch {
	return &scratch{files: p.files, prefix: p.at(name), open: map[int]store.Reader{}}
}

// write makes the next run.
func (s *scratch) write(ctx context.Context, fill func(io.Writer)) error {
	s.runs = append(s.runs, s.prefix+strconv.Itoa(len(s.runs)))
	file, err := s.files.Create(ctx, s.runs[len(s.runs)-1])
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewWriterSize(file.Output(), 256<<10)
	fill(buffered)
	if err := buffered.Flush(); err != nil { // it repeats the error of any write
		return disk.Classify(err)
	}
	return file.Finish(ctx)
}

// WriteRun implements keyindex.Spill.
func (s *scratch) WriteRun(ctx context.Context, data []byte) error {
	return s.write(ctx, func(w io.Writer) { _, _ = w.Write(data) })
}

// ReadRun implements keyindex.Spill. All reads must be within one call of the connector.
func (s *scratch) ReadRun(ctx context.Context, run int, buffer []byte, offset int64) (err error) {
	const mostKeptOpen = 512 // a guest has 1,024 descriptors
	file := s.open[run]
	if file == nil {
		if file, err = s.files.Open(ctx, s.runs[run]); err != nil {
			return err
		} else if len(s.open) < mostKeptOpen {
			s.open[run] = file
		} else {
			defer file.Close()
		}
	}
	_, err = io.ReadFull(io.NewSectionReader(file, offset, int64(len(buffer))), buffer)
	return disk.Classify(err)
}

func (s *scratch) remove(ctx context.Context) error {
	s.close()
	return s.files.Remove(ctx, s.runs...)
}

func (s *scratch) close() {
	for _, file := range s.open {
		_ = file.Close() // it was only read
	}
	clear(s.open)
}
