package pipelines

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sinkhost/sinkhost/internal/faultpoint"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

// writeNotes makes files of CSV in the folder "in", and returns their rows. Every note has a line break.
func writeNotes(j *job, files, rows int) (all []string) {
	for file := range files {
		var text strings.Builder
		text.WriteString("id,note\n")
		for row := range rows {
			id := file*rows + row + 1
			fmt.Fprintf(&text, "%d,\"first\nsecond, %[1]d\"\n", id)
			all = append(all, fmt.Sprintf("%d|first\nsecond, %[1]d", id))
		}
		j.Write(fmt.Sprintf("in/%03d.csv", file), strings.TrimSuffix(text.String(), "\n"))
	}
	return all
}

func fromFiles(path string, more ...string) props {
	return rig.With(props{"connector": "file", "path": path}, more...)
}

// target is a place without a key, where a doubled row shows.
type target struct {
	sink  props
	rows  func() []string
	clean func()
}

func onBothTargets(t *testing.T, test func(*testing.T, *job, target)) {
	t.Run("fs", func(t *testing.T) {
		t.Parallel()
		j := newJob(t)
		test(t, j, target{
			intoFolder("out"),
			func() []string { return fields(t, rig.Lines(t, j.Path("out")), "id", "note") },
			func() { wantNoStaging(t, j.Path("out")) },
		})
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		db := pgserver.NewDatabase(t)
		db.Exec("CREATE TABLE note (id int, note text)")
		test(t, newJob(t), target{
			intoTable(db, "note"),
			func() []string { return db.Rows("SELECT * FROM note") },
			func() { want(t, "what is left in staging", count(db, "_sinkhost_staged"), 0) },
		})
	})
}

func TestFolderArrivesOnceThroughKills(t *testing.T) {
	onBothTargets(t, func(t *testing.T, j *job, to target) {
		all := writeNotes(j, 200, 100)
		j.Define(fromFiles("in"), rig.With(to.sink, "sink_rate_limit=400"), "parallelism=2", "task.count=3")
		j.KillRepeatedly(7, 8, func() int { return len(to.rows()) })
		j.Define(fromFiles("in"), to.sink, "parallelism=3").Run()
		wantSame(t, "the rows", to.rows(), all)
		to.clean()
		rig.WantWords(t, j.Run(), "nothing new", "--reset")
		wantSame(t, "the rows after another run", to.rows(), all)
	})
}

func TestKillAtEveryPointOfAnEpoch(t *testing.T) {
	onBothTargets(t, func(t *testing.T, j *job, to target) {
		all := writeNotes(j, 150, 50)
		j.Define(fromFiles("in"), rig.With(to.sink, "sink_rate_limit=100"), "parallelism=2")
		for _, point := range faultpoint.All {
			if point == faultpoint.BeforeAbort || point == faultpoint.AfterAbort { // which need something to abort
				j.Env = []string{fmt.Sprint("SINKHOST_FAULT=kill ", faultpoint.AfterHandOut, " 1")}
				j.Exit(j.Start(), -1)
			}
			j.Env = []string{fmt.Sprint("SINKHOST_FAULT=kill ", point, " 1")}
			j.Exit(j.Start(), -1, "fault fired")
		}
		j.Define(fromFiles("in"), to.sink).Run()
		wantSame(t, "the rows", to.rows(), all)
		to.clean()
	})
}

func TestInterruptCommitsWhatWasRead(t *testing.T) {
	j := newJob(t)
	// The rate keeps the source from running dry, at which it would commit by itself.
	all := writeNotes(j, 300, 10)
	p := j.Define(fromFiles("in", "watch=20ms", "watch.settle=0"), intoFolder("out", "write.batch.size=1", "sink_rate_limit=20"), "checkpoint_interval=1h").Start()
	j.Until(p, "rows are staged", func() bool {
		_, staging := rig.Files(t, j.Path("out"))
		return len(staging) > 0
	})
	log := j.Interrupt(p)
	arrived := fields(t, rig.Lines(t, j.Path("out")), "id", "note")
	if len(arrived) == 0 || len(arrived) == len(all) {
		t.Fatalf("%d of %d rows were committed", len(arrived), len(all))
	}
	rig.WantWords(t, log, fmt.Sprintf("committed %d rows", len(arrived)))
	wantNoStaging(t, j.Path("out"))
	j.Define(fromFiles("in"), intoFolder("out")).Run()
	wantSame(t, "the rows", fields(t, rig.Lines(t, j.Path("out")), "id", "note"), all)
}

func TestOneCommandLoadsAFile(t *testing.T) {
	db, j := pgserver.NewDatabase(t), newJob(t)
	file := j.Write("Big orders.csv", "\ufeffOrder ID;Total;Zip\r\n1;2,50;01234\r\n2;10,00;99999\r\n")
	run := func(status int, words string, args ...string) {
		t.Helper()
		j.Exit(j.Command(append([]string{"run"}, args...)...), status, words)
	}
	run(0, "Big_orders-", "--from", file, "--to", j.Path("out"), "--check")
	for _, made := range []string{j.Path("out"), j.Data} {
		_, err := os.Stat(made)
		want(t, "whether a check has left "+made+" alone", errors.Is(err, fs.ErrNotExist), true)
	}
	run(0, "committed 2 rows", "--from", file, "--to", j.Path("out"))
	want(t, "the lines", rig.Lines(t, j.Path("out")), []string{`{"Order ID":1,"Total":"2.50","Zip":"01234"}`, `{"Order ID":2,"Total":"10.00","Zip":"99999"}`})
	run(0, "nothing new", "--from", "file", "--to", "fs", "--set", "path="+file, "--set", "fs.path="+j.Path("out"), "--set", "parallelism=2")
	run(1, `not "jdbc:sqlserver:"`, "--from", file, "--to", "jdbc", "--set", "jdbc.url=jdbc:sqlserver://db")
	run(1, `needs the property "jdbc.url"`, "--from", file, "--to", "jdbc")
	run(1, "write source.delimiter or sink.delimiter", "--from", file, "--to", j.Path("out"), "--set", "delimiter=;")
	run(0, "committed 2 rows", "--from", file, "--to", j.Path("out"), "--reset")
	want(t, "the lines after a reset", len(rig.Lines(t, j.Path("out"))), 4)

	run(0, "committed 2 rows", "--from", file, "--to", db.URL())
	want(t, "the new table", db.Rows(`SELECT *, pg_typeof("Total") FROM "Big_orders" ORDER BY 1`), []string{"1|2.50|01234|numeric", "2|10.00|99999|numeric"})
	db.Exec("CREATE TABLE orders (order_id int PRIMARY KEY, total numeric(6,1), zip text, seen bool DEFAULT true); INSERT INTO orders VALUES (2, 0, '', false)")
	run(0, "committed 2 rows", "--from", file, "--to", db.URL()+"&table=orders", "--set", "type=upsert")
	want(t, "the table that was there", db.Rows("SELECT * FROM orders ORDER BY 1"), []string{"1|2.5|01234|t", "2|10.0|99999|f"})

	piped := exec.Command(j.binary, slices.Concat([]string{"run", "--from", "-", "--to", j.Path("piped")}, j.flags)...)
	piped.Stdin = strings.NewReader(`{"id": 1}` + "\n" + `{"id": 2}`)
	must(t, piped.Run())
	want(t, "the lines of standard input", rig.Lines(t, j.Path("piped")), []string{`{"id":1}`, `{"id":2}`})

	run(2, "both --from and --to", "--from", file)
	run(1, "--from FILE --to TARGET", file)
	run(1, "no such file", j.Path("missing.yaml"))
}

func TestFileAndEnvironment(t *testing.T) {
	j := newJob(t)
	j.Write("sub/a.csv", "id\n1\n")
	j.Write("sub/two.yaml", "source: {connector: file, path: a.csv}\nsink: {connector: fs, fs.path: \"${OUT}\"}\n---\nname: other\nsource: {connector: file, path: a.csv}\nsink: {connector: fs, fs.path: second}\n")
	j.Exit(j.Command("run", j.Path("sub/two.yaml")), 1, "no variable OUT")
	j.Env = []string{"OUT=first"}
	j.Exit(j.Command("run", j.Path("sub/two.yaml")), 0, "two: committed 1 row", "other: committed 1 row")
	for _, dir := range []string{"sub/first", "sub/second"} {
		want(t, dir, rig.Lines(t, j.Path(dir)), []string{`{"id":1}`})
	}
}

func TestLaterFileAddsAColumn(t *testing.T) {
	db, j := pgserver.NewDatabase(t), newJob(t)
	j.Write("in/a.jsonl", `{"id": 1}`+"\n")
	j.Define(fromFiles("in"), intoTable(db, "t", "create_table_if_not_exists=true")).Run()
	j.Write("in/b.jsonl", `{"id": 2, "more": "x"}`+"\n")
	j.Run()
	want(t, "the table", db.Rows("SELECT * FROM t ORDER BY id"), []string{"1|NULL", "2|x"})
}

func TestRefusedEpochIsReadAgain(t *testing.T) {
	db, j := pgserver.NewDatabase(t), newJob(t)
	db.Exec("CREATE TABLE t (id int CHECK (id > 0))")
	j.Write("a.csv", "id\n1\n-2\n3\n")
	j.Define(fromFiles("a.csv"), intoTable(db, "t")).Fail("id=-2", "rolled back", "on_error = dead-letter")
	want(t, "what is left in staging", count(db, "_sinkhost_staged"), 0)
	j.Exit(j.Command("sink", "timeline", "p"), 0, "rolled_back")
	j.Write("a.csv", "id\n1\n2\n3\n")
	j.Run()
	want(t, "the mended rows", db.Rows("SELECT * FROM t ORDER BY id"), []string{"1", "2", "3"})

	// An epoch that was prepared before a crash and has lost its staged rows is only given up by an operator.
	j.Write("a.csv", "id\n1\n2\n3\n4\n")
	j.Env = []string{"SINKHOST_FAULT=kill after-prepare 1"}
	j.Exit(j.Start(), -1)
	db.Exec("DELETE FROM _sinkhost_staged")
	j.Fail("staged rows are missing")
	j.Exit(j.Start("--reset"), 1, "staged rows are missing")
	j.Exit(j.Command("sink", "skip", "p", "3"), 0)
	rig.WantWords(t, j.Run(), "read again")
	want(t, "the rows", db.Rows("SELECT * FROM t ORDER BY id"), []string{"1", "2", "3", "4"})
}

func TestRecordsThatAreNoRowsAreSetAsideOnce(t *testing.T) {
	db, j := pgserver.NewDatabase(t), newJob(t)
	db.Exec("CREATE TABLE t (id int CHECK (id > 0))")
	j.Write("a.csv", "id\n1\nnonsense\n-3\n4\n")
	j.Define(fromFiles("a.csv"), intoTable(db, "t")).Fail("line 3", "nonsense", "on_error = dead-letter")
	j.Define(fromFiles("a.csv"), intoTable(db, "t", "on_error=dead-letter"))
	for _, point := range []string{"after-hand-out", "after-prepare", "after-target-commit"} {
		j.Env = []string{"SINKHOST_FAULT=kill " + point + " 1"}
		j.Exit(j.Start(), -1)
	}
	rig.WantWords(t, j.Run(), "2 rows set aside")
	want(t, "the rows", db.Rows("SELECT * FROM t ORDER BY id"), []string{"1", "4"})
	letters := j.Exit(j.Command("sink", "dead-letters", "export", "p"), 0, "line 3", "t_id_check")
	want(t, "the letters", strings.Count(letters, "\n"), 2)
}

func TestRunGrantsOnlyWhatTheSinkNames(t *testing.T) {
	j := newJob(t)
	j.Write("a.csv", "id\n1\n")
	db := pgserver.NewDatabase(t)
	url := fmt.Sprintf("jdbc:postgresql://%s/%s", db.Server.Address(), db.Name)
	j.Define(fromFiles("a.csv"), props{
		"connector": "jdbc", "jdbc.url": url, "user": pgserver.User, "password": db.Server.Password, "table.name": "t", "create_table_if_not_exists": "true",
		"ssl_mode": "verify-full", "ssl.root.cert": "ca.pem",
	})
	j.Write("ca.pem", db.Server.CA.PEM)
	j.Run()
	want(t, "the rows", db.Rows("SELECT * FROM t"), []string{"1"})
	j.Define(fromFiles("a.csv"), intoFolder(j.Data+"/journal"), "name=nosy").Fail("sinkhost's own")
}

func TestTerminalShowsProgress(t *testing.T) {
	j := newJob(t)
	writeNotes(j, 40, 100)
	j.Define(fromFiles("in"), intoFolder("out", "sink_rate_limit=1000"))
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	must(t, err)
	defer master.Close()
	must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	cmd := exec.CommandContext(t.Context(), j.binary, slices.Concat([]string{"run", j.File}, j.flags)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "TERM=xterm"), terminal, terminal
	must(t, cmd.Start())
	must(t, terminal.Close())
	shown, _ := io.ReadAll(master) // which ends with an error once the process has
	must(t, cmd.Wait())
	rig.WantWords(t, string(shown), "[=", "%", "/s", "lag ", " left", "\x1b[Jp: committed 4,000 rows")
}
