package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// newLog returns an append-only table, in which a doubled row shows.
func newLog(t *testing.T, properties ...string) *table {
	t.Helper()
	return newTable(t, "(n int)", "n int32", properties...)
}

func TestCommitsApplyOnce(t *testing.T) {
	tb := newLog(t)
	c := tb.newCoordinator()
	first, second, ahead := tb.stage(1, ins(1)), tb.stage(2, ins(2)), tb.stage(3, ins(3))
	tb.want()
	done, err := c.Commit(2, first, second)
	rig.Must(t, err)
	again, err := tb.newCoordinator().Commit(2, second, first)
	if err != nil || done.Attempt != "" || again.Attempt == "" {
		t.Fatalf("the first call gave %v, and its repeat %v, %v", done, again, err)
	}
	tb.want(ins(1), ins(2))
	tb.wantStaged("1")

	_, err = c.Commit(3, ahead)
	suite.WantError(t, err, abi.Fenced, "generation 2")
	suite.WantError(t, c.Abort(abi.Abort{Stages: []string{ahead.ID}}), abi.Fenced)
	c = tb.newCoordinator()
	_, err = c.Commit(2, ahead)
	suite.WantError(t, err, abi.Fatal, "other stages")
	_, err = c.Commit(3, ahead, ahead)
	suite.WantError(t, err, abi.Fatal, "twice")
	_, err = c.Commit(3, first, ahead)
	suite.WantError(t, err, abi.Fatal, "missing")
	tb.want(ins(1), ins(2))
	tb.wantStaged("1")
}

func TestDamagedStagesAreRefused(t *testing.T) {
	tb := newLog(t)
	good, cut := tb.stage(1, ins(1)), tb.stage(1, ins(2))
	tb.exec("UPDATE _sinkhost_staged SET bytes = LEFT(bytes, 40) WHERE stage = '" + cut.ID + "'")
	suite.WantError(t, tb.commit(good, cut), abi.Fatal, "missing or damaged")
	for metadata, words := range map[string]string{`{"format":2}`: "format 2", `{"format":1,"pieces":[{"size":-1}]}`: "damaged", "[": "damaged"} {
		suite.WantError(t, tb.commit(abi.Stage{ID: good.ID, Epoch: 1, Metadata: []byte(metadata)}), abi.Fatal, words)
	}
	tb.exec("UPDATE _sinkhost_commits SET format = 2 WHERE timeline = '" + tb.Sink.Timeline + "'")
	suite.WantError(t, tb.commit(good), abi.Fatal, "format 1")
	tb.want()
	tb.wantStaged("2")
}

func TestAbort(t *testing.T) {
	tb, other := newLog(t), newLog(t)
	c, w := tb.newCoordinator(), tb.writer(abi.Coordinated)
	rig.Must(t, w.Write(1, suite.Batch(t, tb.Sink.Schema, ins(1))))
	tb.stage(1, ins(2))
	other.stage(1, ins(3))
	for range 2 {
		rig.Must(t, c.Abort(abi.Abort{Stages: []string{w.Stage(), strings.Repeat("0", 32)}}))
		tb.wantStaged("1")
	}
	tb.exec("DROP TABLE $t")
	rig.Must(t, c.Abort(abi.Abort{Timeline: true}))
	tb.wantStaged("0")
	other.wantStaged("1")
	suite.WantRows(t, tb.query("SELECT 1 FROM _sinkhost_commits WHERE timeline = '"+tb.Sink.Timeline+"'"))
}

// fault is what the relay does with a COMMIT.
type fault int

const (
	loseRequest fault = iota
	loseReply
	// stall keeps the request back and the server's connection open, as a paused host does.
	stall
)

// relay stands between the connector and the server, on connections without TLS.
type relay struct {
	// armed takes the fault for the next COMMIT. fired gets a function that ends a stall.
	armed chan fault
	fired chan func()
}

func (tb *table) throughRelay() *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(tb.t, err)
	r := &relay{armed: make(chan fault, 1), fired: make(chan func(), 1)}
	tb.Sink.Properties["port"], tb.Sink.Properties["ssl_mode"] = fmt.Sprint(listener.Addr().(*net.TCPAddr).Port), "disable"
	var running sync.WaitGroup
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", tb.server.Address); err == nil {
				running.Go(func() { _, _ = io.Copy(client, server) })
				running.Go(func() { r.forward(client, server) })
			}
		}
	})
	tb.t.Cleanup(func() { _ = listener.Close(); running.Wait() })
	return r
}

func (r *relay) forward(client, server net.Conn) {
	defer server.Close()
	defer client.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := client.Read(buffer)
		if bytes.HasSuffix(buffer[:n], []byte("\x03COMMIT")) && len(r.armed) > 0 {
			switch resume := make(chan struct{}); <-r.armed {
			case loseReply:
				_ = client.Close()
				_, _ = server.Write(buffer[:n])
				fallthrough
			case loseRequest:
				r.fired <- nil
				return
			case stall:
				r.fired <- func() { close(resume) }
				<-resume
				_, _ = server.Write(buffer[:n])
				return
			}
		}
		if _, writeErr := server.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

func TestALostCommit(t *testing.T) {
	for name, lost := range map[string]fault{"request": loseRequest, "reply": loseReply} {
		t.Run(name, func(t *testing.T) {
			tb := newLog(t)
			r := tb.throughRelay()
			c, stage := tb.newCoordinator(), tb.stage(1, ins(1))
			r.armed <- lost
			done, err := c.Commit(1, stage)
			if <-r.fired; err != nil || done.Attempt != "" {
				t.Fatalf("the commit gave %v, %v", done, err)
			}
			tb.want(ins(1))

			w := tb.writer(abi.Local)
			r.armed <- lost
			suite.WantError(t, w.Write(2, suite.Batch(t, tb.Sink.Schema, ins(2))), abi.OutcomeUnknown, "COMMIT")
		})
	}
}

func TestAPausedCoordinatorDoesNotBlockItsSuccessor(t *testing.T) {
	tb := newLog(t, "idle_in_transaction_timeout=1h")
	r := tb.throughRelay()
	paused, stage := tb.newCoordinator(), tb.stage(1, ins(1))
	r.armed <- stall
	result := make(chan error)
	go func() { _, err := paused.Commit(1, stage); result <- err }()
	resume := <-r.fired
	err := tb.commit(stage)
	resume()
	suite.WantError(t, <-result, abi.Fenced)
	rig.Must(t, err)
	tb.want(ins(1))
}

func TestAPausedWriterLosesItsLocks(t *testing.T) {
	tb := newTable(t, "(id int PRIMARY KEY, n int)", "id int32 key, n int32", "idle_in_transaction_timeout=1s")
	r := tb.throughRelay()
	paused, rows := tb.writer(abi.Local), suite.Batch(t, tb.Sink.Schema, ins(1, 1))
	r.armed <- stall
	result := make(chan error)
	go func() { result <- paused.Write(1, rows) }()
	resume := <-r.fired
	err := tb.try(abi.Local, ins(1, 2))
	resume()
	suite.WantError(t, <-result, abi.OutcomeUnknown)
	rig.Must(t, err)
	tb.want(ins(1, 2))
}

// Field case 8.
func TestQuietConnectionsHoldNothingAndAreReplaced(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode abi.CommitMode) {
		tb := newLog(t)
		w := tb.writer(mode)
		for n := range uint64(2) {
			rig.Must(t, w.Write(n+1, suite.Batch(t, tb.Sink.Schema, ins(n))))
			// These wait for any transaction that has touched the table.
			tb.exec("SET lock_wait_timeout = 5; LOCK TABLES $t WRITE; UNLOCK TABLES")
			stage, err := w.Checkpoint(n + 1)
			if rig.Must(t, err); mode == abi.Coordinated {
				rig.Must(t, tb.commit(stage))
				tb.exec("SET lock_wait_timeout = 5; LOCK TABLES $t WRITE, _sinkhost_staged WRITE, _sinkhost_commits WRITE; UNLOCK TABLES")
			}
			const sessions = "SELECT ID FROM information_schema.PROCESSLIST WHERE USER = 'app'"
			for _, row := range tb.query(sessions) {
				_, _ = tb.server.DB.Exec(fmt.Sprint("KILL ", row[0])) // it may be on its way out
			}
			rig.Eventually(t, "the sessions end", func() bool { return len(tb.query(sessions)) == 0 })
		}
		tb.want(ins(0), ins(1))
	})
}

func TestADeadlockIsTriedAgain(t *testing.T) {
	tb := newTable(t, "(id int PRIMARY KEY, n int CHECK (n > 0))", "id int32 key, n int32")
	tb.SetAside = true
	tb.exec("INSERT INTO $t VALUES (1, 1), (2, 1); CREATE TABLE $t_ballast (n int)")
	rival, err := tb.server.DB.Begin()
	rig.Must(t, err)
	defer func() { _ = rival.Rollback() }()
	// The server ends the transaction that has changed less.
	_, err = rival.Exec("INSERT INTO " + tb.name + "_ballast VALUES (0)" + strings.Repeat(", (0)", 100) + "; UPDATE " + tb.name + " SET n = 5 WHERE id = 2")
	rig.Must(t, err)
	result := make(chan error)
	go func() { result <- tb.try(abi.Local, ins(3, 0), ins(1, 2), ins(2, 2)) }()
	rig.Eventually(t, "the connector waits", func() bool {
		return strings.Contains(fmt.Sprint(tb.query("SHOW ENGINE INNODB STATUS")), "LOCK WAIT")
	})
	_, err = rival.Exec("UPDATE " + tb.name + " SET n = 5 WHERE id = 1")
	rig.Must(t, err)
	rig.Must(t, rival.Commit())
	rig.Must(t, <-result)
	tb.want(ins(1, 2), ins(2, 2))
	if len(tb.Rejected()) != 1 {
		t.Errorf("row 3 should be set aside once: %v", tb.Rejected())
	}
}

func TestAReadOnlyServerIsWaitedFor(t *testing.T) {
	tb := newLog(t)
	tb.exec("SET GLOBAL read_only = 1")
	defer tb.exec("SET GLOBAL read_only = 0")
	suite.WantError(t, tb.try(abi.Local, ins(1)), abi.Retryable, "read")
}
