package writer

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sink"
)

// spoolMemory is how much of a spool is held in memory; the rest goes to a file.
const spoolMemory = 16 << 20

// spool keeps the batches that a connector has taken and not yet made durable, so that a new
// instance can be given them again. Its file has no name and is never synced: after a crash the
// client sends the epoch again.
type spool struct {
	dir   string
	limit int64
	// These are the tenant's share for memory and for the file.
	inMemory, onDisk quota.Hold

	pieces []piece
	memory []byte // the first pieces, and after them room for one that passes to or from the file
	held   int    // how much of memory the first pieces take
	file   *os.File
	filed  int64
	// lost is why the spool no longer holds every batch.
	lost error
}

// piece is a laid-out batch, and from numbersAt on its numbering, which in a bucket may have a run for each row.
type piece struct {
	size, numbersAt int
	inFile          bool
}

func newSpool(s *sink.Sink) spool {
	account := s.Tenant.Account
	return spool{dir: s.Host.SpoolDir, limit: s.Options.SpoolSize, inMemory: account.Hold(quota.Memory), onDisk: account.Hold(quota.Disk)}
}

// add never fails and never waits for room: a spool that cannot take a batch gives up.
func (s *spool) add(ctx context.Context, b *bucket) {
	if s.lost != nil {
		return
	}
	p := piece{numbersAt: b.rows.Batch().Size()}
	p.size = p.numbersAt + runSize*len(b.numbers)
	if int64(s.held+p.size)+s.filed > s.limit {
		s.giveUp(fmt.Errorf("it is larger than the write.spool.size of %d bytes", s.limit))
		return
	}
	if err := s.inMemory.Set(ctx, max(s.inMemory.Size(), int64(s.held+p.size))); err != nil {
		s.giveUp(err)
		return
	}
	s.memory = b.numbers.appendTo(b.rows.Batch().AppendTo(s.memory[:s.held]))
	if p.inFile = s.filed > 0 || len(s.memory) > spoolMemory; !p.inFile {
		s.held = len(s.memory)
	} else if err := s.toFile(ctx, s.memory[s.held:]); err != nil {
		s.giveUp(fmt.Errorf("it could not be spooled: %w", err))
		return
	}
	s.pieces = append(s.pieces, p)
}

func (s *spool) toFile(ctx context.Context, data []byte) (err error) {
	if err := s.onDisk.Set(ctx, max(s.onDisk.Size(), s.filed+int64(len(data)))); err != nil {
		return err
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "spool-"); err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	_, err = s.file.WriteAt(data, s.filed)
	s.filed += int64(len(data))
	return err
}

func (s *spool) giveUp(why error) {
	s.release()
	s.lost = why
}

// replay passes the batches at positions first..end, in order.
func (s *spool) replay(schema *batch.Schema, first, end int, write func(*batch.Batch, numbering) error) error {
	rows := batch.New(schema)
	inMemory, inFile := 0, int64(0)
	for i, p := range s.pieces[:end] {
		var data []byte
		if p.inFile {
			s.memory = slices.Grow(s.memory[:s.held], p.size)
			data = s.memory[s.held : s.held+p.size]
			if _, err := s.file.ReadAt(data, inFile); err != nil {
				return fmt.Errorf("reading the spool: %w", err)
			}
			inFile += int64(p.size)
		} else {
			data, inMemory = s.memory[inMemory:inMemory+p.size], inMemory+p.size
		}
		if i < first {
			continue
		}
		if err := rows.Load(data[:p.numbersAt]); err != nil {
			return fmt.Errorf("reading the spool: %w", err)
		}
		if err := write(rows, loadNumbering(data[p.numbersAt:])); err != nil {
			return err
		}
	}
	return nil
}

// reset empties the spool. It keeps its memory and its file, since writing over pages is much cheaper
// than getting new ones.
func (s *spool) reset() { s.pieces, s.memory, s.held, s.filed, s.lost = nil, s.memory[:0], 0, 0, nil }

// release is reset without keeping anything.
func (s *spool) release() {
	if s.file != nil {
		_ = s.file.Close()
	}
	s.reset()
	s.memory, s.file = nil, nil
	s.inMemory.Release()
	s.onDisk.Release()
}
