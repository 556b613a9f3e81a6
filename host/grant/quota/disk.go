package quota

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

// disk follows what a tenant has stored. Others delete its files without telling anyone, so the count
// is an upper estimate: it grows with each write, and is measured again before anything is refused.
type disk struct {
	measure func(context.Context) (int64, error)
	// turn is held while measuring, and guards next.
	turn chan struct{}
	next time.Time
	// open holds the files that connectors can write to, which no listing finds once they are deleted.
	open sync.Map

	// These are guarded by the account's lock.
	stored   int64
	measured time.Time
}

// Store takes room for bytes that stay in the tenant's folders or in the journal.
func (a *Account) Store(ctx context.Context, n int64) error { return a.takeDisk(ctx, n, true) }

// Opened counts a file even after it has lost its name, until the result is called.
func (a *Account) Opened(file *os.File) (closed func()) {
	a.disk.open.Store(file, nil)
	return func() { a.disk.open.Delete(file) }
}

func (a *Account) takeDisk(ctx context.Context, n int64, stays bool) error {
	asked := time.Now()
	for {
		a.mu.Lock()
		unmetered := a.limits[Disk] == Unlimited || a.disk.measure == nil
		fits := n <= 0 || n <= a.limits[Disk]-a.used[Disk] && (unmetered || !a.disk.measured.IsZero())
		if fits && (!stays || a.limits[Disk] != Unlimited) {
			if a.add(Disk, n); stays {
				a.disk.stored += n
			}
		}
		if a.limits[Disk] == Unlimited {
			a.disk.measured = time.Time{}
		}
		fresh := unmetered || a.disk.measured.After(asked)
		a.mu.Unlock()
		switch {
		case fits:
			return nil
		case fresh:
			return a.refuse(Disk, a)
		}
		if err := a.measureSince(ctx, asked); err != nil {
			return fmt.Errorf("measuring the use of the quota %s: %w", Disk, err)
		}
	}
}

// measureSince measures, unless another has begun to since then. It takes at most a fifth of the time.
func (a *Account) measureSince(ctx context.Context, asked time.Time) error {
	d := &a.disk
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	a.mu.Lock()
	fresh := d.measured.After(asked)
	a.mu.Unlock()
	if fresh {
		return nil
	}
	if err := Wait(ctx, time.Until(d.next)); err != nil {
		return err
	}
	a.mu.Lock()
	began, before := time.Now(), d.stored
	a.mu.Unlock()
	found, err := d.measure(ctx)
	d.next = time.Now().Add(4 * time.Since(began))
	if err != nil {
		return err
	}
	for file := range d.open.Range {
		if info, err := file.(*os.File).Stat(); err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0 {
			found += Occupied(info)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.add(Disk, found-before) // what was stored meanwhile stays counted
	d.stored, d.measured = d.stored+found-before, began
	return nil
}

// Block is the least that a file, a folder or a write is counted as.
const Block = 4 << 10

// Occupied returns the room that a file takes.
func Occupied(info os.FileInfo) int64 { return max(info.Sys().(*syscall.Stat_t).Blocks*512, Block) }
