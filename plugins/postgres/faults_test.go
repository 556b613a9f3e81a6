package main

import (
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/pgserver"
)

const (
	commitMessage = "COMMIT\x00"
	sinkSessions  = "FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'sinkhost%'"
)

func TestQuietSinkHoldsNothingAndReconnects(t *testing.T) {
	inBothModes(t, "CREATE TABLE t (n int)", schemaOf("n int32"), func(_ *testing.T, f *fixture) {
		holdsNothing := func() {
			f.want("SELECT DISTINCT state, backend_xid, backend_xmin "+sinkSessions, "idle|NULL|NULL")
			f.want("SELECT locktype FROM pg_locks WHERE pid IN (SELECT pid " + sinkSessions + ")")
		}
		f.writer(0)
		holdsNothing()
		f.write(0, ins(1))
		holdsNothing()
		f.must(f.checkpoint())
		holdsNothing()
		f.want("SELECT bool_and(pg_terminate_backend(pid)) "+sinkSessions, "t")
		f.send(ins(2))
		f.want("TABLE t", "1", "2")
	})
}

func TestBrokenConnectionNeitherLosesNorDoubles(t *testing.T) {
	for name, broken := range map[string]fault{
		"reply to the commit lost":           {text: commitMessage, forward: true},
		"commit lost":                        {text: commitMessage},
		"commit lost and the server unaware": {text: commitMessage, keepOpen: true},
		"rows cut off":                       {text: "PGCOPY"},
		"rows cut off, the server unaware":   {text: "PGCOPY", keepOpen: true},
		"at the start":                       {text: "BEGIN", forward: true},
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, "CREATE TABLE t (n int CHECK (n > 0))", schemaOf("n int32"), func(_ *testing.T, f *fixture) {
				f.host.SetAside = true
				p := f.throughProxy()
				f.send(ins(1))
				fired := p.arm(broken)
				f.write(0, ins(2), ins(-1), ins(3))
				<-fired
				if f.mode == abi.Coordinated {
					p.arm(broken)
				}
				f.must(f.checkpoint())
				f.want("TABLE t", "1", "2", "3")
				f.wantRejected("-1 n")
			})
		})
	}
}

func TestServerThatStopsAndCrashes(t *testing.T) {
	t.Parallel()
	server := pgserver.Private(t, pgserver.Options{Settings: []string{"synchronous_commit = off", "wal_writer_delay = 10s"}})
	for _, mode := range modes {
		f := fixtureIn(t, server.NewDatabase(t), mode, "CREATE TABLE t (n int, durable text DEFAULT current_setting('synchronous_commit'))", schemaOf("n int32"))
		p := f.throughProxy()
		crash := func() {
			if err := server.Crash(); err != nil {
				t.Error(err)
			}
			if err := server.Start(); err != nil {
				t.Error(err)
			}
		}
		f.send(ins(1))
		f.write(0, ins(2))
		crash()
		f.must(f.checkpoint())
		f.want("TABLE t", "1|on", "2|on")

		// After a crash the transaction's id may be another's, so only a marker can tell the outcome.
		lost := fault{text: commitMessage, forward: true, then: crash}
		if mode == abi.Local {
			p.arm(lost)
			wantError(t, f.try(ins(3)), abi.OutcomeUnknown)
		} else {
			f.write(0, ins(3))
			p.arm(lost)
			f.must(f.checkpoint())
		}
		f.want("SELECT n FROM t", "1", "2", "3")

		f.writer(0)
		f.must(server.Stop())
		wantError(t, f.try(ins(4)), abi.Retryable)
		wantError(t, f.host.Validate(), abi.Retryable)
		f.must(server.Start())
		f.send(ins(4))
		f.want("SELECT n FROM t", "1", "2", "3", "4")
	}
}

func TestPausedCoordinatorDoesNotBlockItsSuccessor(t *testing.T) {
	for name, text := range map[string]string{"between statements": commitMessage, "within a statement": "PGCOPY"} {
		t.Run(name, func(t *testing.T) {
			f := keylessFixture(t)
			p := f.throughProxy()
			paused := f.coord()
			f.write(0, ins(1))
			stages := f.stage()
			fired, woke := p.arm(fault{text: text, hang: true}), make(chan error)
			go func() {
				_, err := paused.Commit(1, stages...)
				woke <- err
			}()
			<-fired
			f.coordinator = nil
			f.must(f.commit(1, stages...))
			wantError(t, <-woke, abi.Fenced)
			f.want("TABLE t", "1")
		})
	}
}

func TestTimeouts(t *testing.T) {
	t.Parallel()
	f := newFixture(t, abi.Local, "CREATE TABLE t (n int)", schemaOf("n int32"))
	p := f.throughProxy()
	f.set("idle_in_transaction_timeout", "1s", "jdbc.query.timeout", "2")
	f.writer(0)
	p.arm(fault{text: commitMessage, hang: true})
	f.send(ins(1))
	f.Exec("BEGIN; LOCK TABLE t")
	wantError(t, f.try(ins(2)), abi.Retryable, "statement timeout")
	f.Exec("COMMIT")
	f.want("TABLE t", "1")
}

func TestReadOnlyServerIsRetryable(t *testing.T) {
	f := keylessFixture(t)
	f.Exec("ALTER DATABASE " + f.Name + " SET default_transaction_read_only = on")
	wantError(t, f.host.Validate(), abi.Retryable, "read-only")
}
