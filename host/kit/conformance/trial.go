package conformance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

// trial is one run of a check. Like a test, it ends by a call that does not return.
type trial struct {
	*Kit
	check  Check
	ctx    context.Context
	target Target
	log    *slog.Logger
	tables []*table

	// notes is what the check has to tell. Doubts leave it unproven.
	notes, doubts []string
}

// verdict is the panic value that ends a trial.
type verdict struct {
	status Status
	detail string
}

// RunCheck runs one check, on the calling goroutine.
func (k *Kit) RunCheck(ctx context.Context, check Check, target Target) (result Result) {
	began, logs := time.Now(), &tail{also: k.config.Log}
	t := &trial{Kit: k, check: check, ctx: ctx, target: target, log: slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	defer func() {
		for _, table := range t.tables {
			table.close()
		}
		ended := verdict{Passed, strings.Join(slices.Concat(t.doubts, t.notes), "\n")}
		switch p := recover().(type) {
		case nil:
			if len(t.doubts) > 0 {
				ended.status = Unproven
			}
		case verdict:
			ended = p
		default:
			panic(p)
		}
		if result = (Result{Check: check, Status: ended.status, Detail: ended.detail, Took: time.Since(began)}); ended.status == Failed {
			result.Logs = logs.String()
		}
	}()
	check.run(t)
	return result
}

func (t *trial) fail(format string, args ...any) {
	panic(verdict{Failed, fmt.Sprintf(format, args...)})
}

func (t *trial) skip(format string, args ...any) {
	panic(verdict{Skipped, fmt.Sprintf(format, args...)})
}

func (t *trial) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

func (t *trial) doubt(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(t.doubts, text) {
		t.doubts = append(t.doubts, text)
	}
}

// must fails on an error, unless it comes of sharing a target with checks that had other columns and keys.
func (t *trial) must(err error) {
	if err == nil {
		return
	}
	if !t.check.essential && refusal(err) && slices.ContainsFunc(t.tables, func(tb *table) bool { return tb.place.Shared }) {
		panic(verdict{Unproven, sharedTarget + "\n" + describe(err)})
	}
	t.fail("%s", describe(err))
}

// exact says that the connector is known to refuse nothing but what Config.Types lists.
func (t *trial) exact() bool { return t.config.Types != nil }

func (t *trial) module() *sandbox.Module {
	module, err := t.modules[t.check.Engine]()
	t.must(err)
	return module
}

// refusal reports whether the connector has said, in one of the ways meant for that, that it cannot take something.
func refusal(err error) bool {
	return slices.Contains([]abi.ErrorKind{abi.InvalidConfig, abi.TargetMismatch, abi.BadData}, abi.KindOf(err))
}

func describe(err error) string {
	if _, hasKind := errors.AsType[*abi.Error](err); !hasKind {
		return err.Error()
	} else if trace := sandbox.Trace(err); trace != "" {
		return err.Error() + "\n" + trace
	}
	return fmt.Sprintf("%v (%s)", err, abi.KindOf(err))
}

// tail keeps the last records of a log.
type tail struct {
	also io.Writer

	mu    sync.Mutex
	lines []string
}

func (t *tail) Write(p []byte) (int, error) {
	const kept = 10
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.also != nil {
		_, _ = t.also.Write(p)
	}
	t.lines = append(t.lines[max(0, len(t.lines)-kept+1):], fmt.Sprintf("%.400s", strings.TrimSpace(string(p))))
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Join(t.lines, "\n")
}
