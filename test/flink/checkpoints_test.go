package flink_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/test/rig"
)

func TestCheckpointsThatDoNotComplete(t *testing.T) {
	c, f := newCluster(t), folder{t, startHost(t)}
	c.start(c.newJob(4, f.sql()...).with("execution.checkpointing.timeout=3s"))
	staged := func() int {
		_, names := rig.Files(t, f.host.Dir)
		return len(names)
	}

	t.Log("one that is aborted after every writer has staged it")
	c.feed(100)
	c.do("decline", true)
	c.fails("checkpoint", nil)
	c.do("decline", false)
	rig.Eventually(t, "each writer has staged", func() bool { return staged() == 4 })
	f.has()

	t.Log("one that a writer never sees")
	c.feed(200)
	c.do("stall", 1)
	time.Sleep(100 * time.Millisecond)
	c.fails("checkpoint", nil, "expired")
	if staged() != 7 {
		t.Fatalf("%d files are staged, and three writers should have added one each", staged())
	}
	c.do("stall", -1)

	t.Log("one whose completion is never told, and which the next subsumes")
	c.feed(300)
	c.save("savepoint")
	f.has()
	c.feed(400)
	c.do("checkpoint", nil)
	f.hasFirst(400)

	t.Log("idle writers, and a checkpoint of none but those")
	c.feed(401)
	c.do("checkpoint", nil)
	f.hasFirst(401)
	timeline := func() int { return strings.Count(f.host.Sink("timeline", "ids"), " committed ") }
	rig.Eventually(t, "the commit is recorded", func() bool { return !strings.Contains(f.host.Sink("timeline", "ids"), "prepared") })
	before := timeline()
	c.do("checkpoint", nil)
	c.finish(402)
	if f.hasFirst(402); timeline() != before+1 {
		t.Errorf("the checkpoint without rows made a commit:\n%s", f.host.Sink("timeline", "ids"))
	}
}

// Without alignment, the one writer's next span reaches Gather ahead of the other's barrier.
func TestBarriersThatAreNotAligned(t *testing.T) {
	c, f := newCluster(t), folder{t, startHost(t)}
	c.start(c.newJob(4, f.sql()...).with(
		"execution.checkpointing.mode=AT_LEAST_ONCE", "execution.checkpointing.interval=10ms", "execution.checkpointing.min-pause=0ms",
		"execution.checkpointing.max-concurrent-checkpoints=4"))
	for n := 100; n <= 2000; n += 100 {
		c.do("stall", n/100%4)
		c.do("limit", n)
		time.Sleep(40 * time.Millisecond)
	}
	c.do("stall", -1)
	c.finish(2000)
	f.hasFirst(2000)
}

// A barrier that overtook a writer's report would have its rows rolled back, and Flink would bring the report back at each restart.
func TestUnalignedCheckpoints(t *testing.T) {
	c, f := newCluster(t), folder{t, startHost(t)}
	start := func(parallelism int, savepoint string) {
		c.start(c.newJob(parallelism, table("ids", "id BIGINT PRIMARY KEY NOT ENFORCED", options("connector=fs", "fs.path="+f.host.Dir, "type=append-only"), f.host), f.sql()[1]).
			restarting().from(savepoint).with("execution.checkpointing.unaligned.enabled=true", "execution.checkpointing.interval=20ms",
			"execution.checkpointing.min-pause=0ms", "table.exec.sink.require-on-conflict=false"))
	}
	start(4, "")
	for n := 10_000; n <= 100_000; n += 10_000 {
		if c.feed(n); n%40_000 == 0 {
			c.do("terminate", nil)
		}
	}
	c.do("checkpoint", nil)
	start(2, c.save("stop"))
	c.finish(110_000)
	f.hasFirst(110_000)
}

func TestTheLastRowsNeedALastCheckpoint(t *testing.T) {
	c, f := newCluster(t), folder{t, startHost(t)}
	const option = "execution.checkpointing.checkpoints-after-tasks-finish"
	c.do("limit", 10)
	c.do("end", 100)
	c.do("submit", c.newJob(2, f.sql()...).restarting().with(option+"=false"))
	c.fails("await", nil, option)
	if attempt := c.status().Attempt; attempt > 0 {
		t.Errorf("the job was restarted %d times", attempt)
	}

	t.Log("a savepoint that drains the job is one")
	c.do("end", 0)
	c.start(c.newJob(2, f.sql()...))
	c.feed(10)
	drained := c.save("drain")
	f.hasFirst(10)
	c.start(c.newJob(4, f.sql()...).from(drained))
	c.finish(20)
	f.hasFirst(20)
}

func TestEndOfInput(t *testing.T) {
	c, f := newCluster(t), folder{t, startHost(t)}
	t.Log("writers that end at different times, with a failure between")
	c.start(c.newJob(4, f.sql()...).restarting())
	c.feed(100)
	c.do("end", 2)
	c.until("two writers have ended", func(s status) bool { return c.try("checkpoint", nil, nil) == nil && s.Finished > 0 })
	f.hasFirst(100)
	c.do("terminate", nil)
	c.until("the job has restarted", func(s status) bool { return s.Running && s.Attempt > 0 })
	c.finish(100)
	f.hasFirst(100)

	for i, mode := range []string{"STREAMING", "BATCH"} {
		t.Log("a new job without checkpoints, in mode", mode)
		from := 1000 * (i + 1)
		j := c.newJob(4, f.sql()[0], fmt.Sprintf(`CREATE TABLE numbers (id BIGINT) WITH ('connector' = 'datagen', 'number-of-rows' = '500',
			'fields.id.kind' = 'sequence', 'fields.id.start' = '%d', 'fields.id.end' = '%d')`, from, from+499), "INSERT INTO ids SELECT id FROM numbers")
		j.Lanes, j.Config = false, options("parallelism.default=4", "execution.runtime-mode="+mode)
		c.do("submit", j)
		c.do("await", nil)
		f.has([][2]int{{0, 100}, {1000, 1500}, {2000, 2500}}[:i+2]...)
	}
}

func TestNewJobsAndOlderSavepoints(t *testing.T) {
	c, f := newCluster(t), folder{t, startHost(t)}
	c.start(c.newJob(2, f.sql()...))
	c.feed(10)
	old := c.save("savepoint")
	for n := 20; n <= 40; n += 10 {
		c.feed(n)
		c.do("checkpoint", nil)
	}
	f.hasFirst(40)
	c.do("cancel", nil)
	older := func(savepoint string) {
		t.Helper()
		c.do("submit", c.newJob(2, f.sql()...).restarting().from(savepoint))
		c.fails("await", nil, "older than the sink's last commit", "sinkhost.allow-older-savepoint")
		if attempt := c.status().Attempt; attempt > 0 {
			t.Errorf("the job was restarted %d times", attempt)
		}
	}
	older(old)
	f.hasFirst(40)

	t.Log("a new job, whose checkpoints count from 1, rescaled before its first commit")
	c.start(c.newJob(2, f.sql()...))
	c.feed(40)
	first := c.save("savepoint")
	c.do("cancel", nil)
	c.start(c.newJob(4, f.sql()...).from(first))
	c.feed(50)
	c.do("checkpoint", nil)
	f.has([2]int{0, 40}, [2]int{0, 50})
	c.feed(60)
	uncommitted := c.save("savepoint")
	c.do("cancel", nil)

	t.Log("a savepoint whose staged rows another job has rolled back")
	c.do("limit", 5)
	c.start(c.newJob(2, f.sql()...))
	c.finish(5)
	c.do("end", 0)
	older(uncommitted)
	c.do("limit", 70)
	c.start(c.newJob(2, f.sql("sinkhost.allow-older-savepoint=true")...).from(uncommitted))
	c.finish(70)
	f.has([2]int{0, 40}, [2]int{0, 50}, [2]int{0, 5}, [2]int{60, 70})
}

// In both cases, the savepoint knows a higher epoch than the sink's last.
func TestOlderSavepointsWithHigherEpochs(t *testing.T) {
	c, f := newCluster(t), folder{t, startHost(t)}
	older := func(savepoint string, rows int) {
		t.Helper()
		c.do("end", 100)
		c.do("submit", c.newJob(2, f.sql()...).from(savepoint))
		c.fails("await", nil, "older than the sink's last commit")
		c.do("end", 0)
		f.hasFirst(rows)
	}
	deliver := func(rows int) {
		t.Helper()
		c.feed(rows)
		c.do("checkpoint", nil)
		f.hasFirst(rows)
	}

	t.Log("its staged rows have been delivered from an earlier savepoint")
	c.start(c.newJob(2, f.sql()...))
	earlier := c.save("savepoint")
	c.do("checkpoint", nil)
	c.feed(10)
	later := c.save("savepoint")
	c.do("cancel", nil)
	c.start(c.newJob(2, f.sql()...).from(earlier))
	deliver(10)
	c.do("cancel", nil)
	older(later, 10)

	t.Log("the job has moved to a new journal, where its epochs began again")
	f = folder{t, startHost(t)}
	c.do("submit", c.newJob(2, f.sql()...))
	c.finish(1)
	c.do("end", 0)
	rig.Must(t, os.RemoveAll(f.host.Dir))
	rig.Must(t, os.Mkdir(f.host.Dir, 0o755))
	c.start(c.newJob(2, f.sql()...))
	deliver(10)
	moved := c.save("stop")
	f.host = rig.Start(t, rig.Options{Connectors: []string{rig.FS}, Dir: f.host.Dir})
	c.start(c.newJob(2, f.sql()...).from(moved))
	deliver(20)
	earlier = c.save("savepoint")
	deliver(30)
	c.do("cancel", nil)
	older(earlier, 30)
}
