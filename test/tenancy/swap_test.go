package tenancy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

func withDefault(name, value string) func(*abi.Manifest) {
	return func(m *abi.Manifest) {
		m.Properties[slices.IndexFunc(m.Properties, func(p abi.Property) bool { return p.Name == name })].Default = value
	}
}

func without(name string) func(*abi.Manifest) {
	return func(m *abi.Manifest) {
		m.Properties = slices.DeleteFunc(m.Properties, func(p abi.Property) bool { return p.Name == name })
	}
}

// newFormat makes a version write format 2.
func newFormat(reads ...int) func(*abi.Manifest) {
	return func(m *abi.Manifest) { m.Staging.Writes, m.Staging.Reads = 2, reads }
}

// ledger returns a version of the ledger connector that signs its calls.
func ledger(t *testing.T, name string, changes ...func(*abi.Manifest)) []byte {
	return version(t, rig.Ledger, name, append(changes, withDefault("label", name))...)
}

// swapping is a job on version v1 of the ledger, alone on its host.
type swapping struct {
	*job
	api
	host *rig.Host
	book *rig.Book
	sink client.Sink
}

func startSwapping(t *testing.T, options rig.Options, properties ...string) *swapping {
	t.Helper()
	s := &swapping{host: rig.Start(t, options)}
	s.api, s.book = apiOf(t, s.host, ""), rig.NewBook(t, s.host.Dir)
	s.push(ledger(t, "v1"))
	s.sink = client.Sink{Name: "s", Schema: notes, Properties: s.book.Properties(append([]string{"commit.mode=coordinated"}, properties...)...)}
	s.job = openJob(t, s.host.Client(), s.sink, s.book.Path, 2)
	s.step()
	return s
}

func (s *swapping) wantRunning(versions ...string) {
	s.job.t.Helper()
	want(s.job.t, "the writers' versions", s.running("s"), versions)
}

// lastBy returns the version that made the last call of a name.
func (s *swapping) lastBy(call string) string {
	calls := s.book.Calls(call + " ")
	return strings.TrimSuffix(strings.Fields(calls[len(calls)-1])[2], ":")
}

func (s *swapping) crash() {
	s.host.Crash()
	s.api = apiOf(s.job.t, s.host, "")
	s.open(s.host.Client(), s.sink, 2)
}

func TestStreamsMoveAtTheirNextCheckpoint(t *testing.T) {
	t.Parallel()
	plugins := t.TempDir()
	s := startSwapping(t, rig.Options{Args: []string{"--plugins", plugins}})
	s.epoch++
	must(t, s.writers[0].Write(s.epoch, rowsOf(s.sent, 5)))
	s.sent += 5
	rig.Eventually(t, "the rows have arrived", func() bool { return strings.Contains(s.text("/v1/sinks"), `"rows": 45`) })
	second := ledger(t, "v2")
	must(t, os.WriteFile(filepath.Join(plugins, "ledger.wasm"), second, 0o644))
	rig.Eventually(t, "the file is loaded", func() bool { return strings.Contains(s.text("/v1/plugins"), sandbox.Digest(second)) })
	rig.Eventually(t, "the idle writer has moved", func() bool { return s.running("s")[1] == "v2" })
	s.wantRunning("v1", "v2")
	metadata, err := s.writers[0].Checkpoint(s.epoch)
	must(t, err)
	want(t, "the version that ended the open epoch", s.lastBy("barrier"), "v1")
	s.wantRunning("v2", "v2")
	rig.WantWords(t, s.text("/v1/sinks"), sandbox.Digest(second))
	s.staged = append(s.staged, metadata)
	s.step()
	s.wantRunning("v2", "v2")
	want(t, "the commit of both versions' stages", s.book.Calls("commit by v2"), []string{"commit by v2: 3 of 3 stages"})

	rig.WantWords(t, s.host.Ask("plugin", "rollback", "ledger"), "ledger  v1", "active")
	s.step()
	s.wantRunning("v1", "v1")
	rig.WantWords(t, s.host.Ask("plugin", "list", "--all"), "withdrawn")
	rig.WantWords(t, s.host.Sink("streams"), "coordinator  ledger     v1")
	rig.WantWords(t, s.host.Ask("audit"), "module_loaded", "module_rolled_back", filepath.Join(plugins, "ledger.wasm"))
	s.check()
}

func TestABadModuleChangesNothing(t *testing.T) {
	t.Parallel()
	s, path := startSwapping(t, rig.Options{}), filepath.Join(t.TempDir(), "bad.wasm")
	good := ledger(t, "v2")
	for reason, wasm := range map[string]string{
		"cut short":          string(good[:len(good)/2]),
		"does not offer":     strings.ReplaceAll(string(good), "\x0arandom_get", "\x0arandom_set"),
		"does not export":    strings.ReplaceAll(string(good), "\x0bsink_commit", "\x0bsink_commat"),
		"ABI version 1":      string(ledger(t, "v2", func(m *abi.Manifest) { m.ABI = 2 })),
		"must read the form": string(ledger(t, "v2", newFormat(1))),
	} {
		must(t, os.WriteFile(path, []byte(wasm), 0o644))
		_, stderr, exit := s.host.Command("plugin", "push", path, "--admin", s.host.Admin)
		want(t, "the exit status", exit, 1)
		rig.WantWords(t, stderr, "is refused", reason)
		s.step()
		s.wantRunning("v1", "v1")
	}
	want(t, "refusals in the audit log", strings.Count(s.text("/v1/audit"), "module_refused"), 5)
	s.check()
}

func TestASinkGoesBackFromAVersionThatFailsIt(t *testing.T) {
	t.Parallel()
	type change = func(*abi.Manifest)
	s := startSwapping(t, rig.Options{}, "disposable=false", "retry.timeout=300ms", "write.batch.size=1")
	for i, c := range []struct {
		reason  string
		changes []change
	}{
		{`unknown property "disposable"`, []change{without("disposable")}},
		{"cannot be coordinated", []change{func(m *abi.Manifest) { m.Guarantee = abi.AtLeastOnce }}},
		{"fails in open", []change{withDefault("fails", "open:invalid_config")}},
		{"has no coordinator", []change{withDefault("fails", "coordinator"), newFormat(2)}},
		{"fails in begin", []change{withDefault("fails", "begin:fatal")}},
		{"on fire in write", []change{withDefault("fails", "write:panic")}},
		{"fails in write", []change{withDefault("fails", "write:bad_data")}},
		{"retry.timeout", []change{withDefault("fails", "barrier:retryable")}},
		{"fails in barrier", []change{withDefault("fails", "barrier:fatal"), newFormat(2)}},
		{"on fire in commit", []change{withDefault("fails", "commit:panic")}},
		{"on fire in applied", []change{withDefault("fails", "applied:panic")}},
	} {
		digest := s.push(ledger(t, "bad"+string(rune('a'+i)), c.changes...))
		s.step()
		s.step()
		s.wantRunning("v1", "v1")
		want(t, "the version that committed", s.lastBy("commit"), "v1")
		rig.WantWords(t, s.host.Sink("timeline", "s"), "went back from sha256:"+digest[:12], c.reason)
		s.check()
	}
	opens := len(s.book.Calls("open by bad"))
	s.crash()
	s.step()
	s.wantRunning("v1", "v1")
	want(t, "tries after a restart", len(s.book.Calls("open by bad")), opens)
	rig.WantWords(t, s.text("/v1/audit"), "sink_went_back")

	s.push(ledger(t, "mended"))
	s.step()
	s.wantRunning("mended", "mended")
	if timeline := s.host.Sink("timeline", "s"); strings.Contains(timeline, "went back") {
		t.Error(timeline)
	}
	s.check()
}

func TestAVersionThatArrivedWhileTheSinkWasClosedIsOnTrialToo(t *testing.T) {
	t.Parallel()
	s := startSwapping(t, rig.Options{}, "disposable=false", "commit.mode=local")
	for _, change := range []func(*abi.Manifest){without("disposable"), withDefault("fails", "open:fatal"), withDefault("fails", "barrier:fatal")} {
		s.push(ledger(t, "bad", change))
		s.crash()
		s.step()
		s.wantRunning("v1", "v1")
		s.check()
	}
}

func TestAVersionIsNotBlamedForTheTargetOrTheRows(t *testing.T) {
	t.Parallel()
	s := startSwapping(t, rig.Options{}, "reject=write")
	s.push(ledger(t, "v2"))
	s.book.Fail("barrier", "retryable")
	s.step()
	s.wantRunning("v2", "v2")

	s.push(ledger(t, "v3"))
	bad := batch.NewBuilder(&notes)
	must(t, bad.Append(batch.Insert, 1, "bad"))
	err := tryEpoch(s.writers[0], s.epoch+1, bad.Batch())
	rig.WantStatus(t, err, codes.InvalidArgument, "the ledger has standards")
	s.crash()
	s.step()
	s.wantRunning("v3", "v3")
	s.check()
}

func TestTheReplayIsOfTheRowsAsTheyArrived(t *testing.T) {
	t.Parallel()
	h := rig.Start(t, rig.Options{})
	a, book, keyed := apiOf(t, h, ""), rig.NewBook(t, h.Dir), batch.Schema{Columns: notes.Columns, Key: []int{0}}
	a.push(ledger(t, "changelog", withDefault("changelog", "true")))
	w := h.Writer(client.Sink{Name: "s", Schema: keyed, Properties: book.Properties()})
	a.push(ledger(t, "keyed", withDefault("fails", "barrier:fatal"), withDefault("bucket_by", "note")))
	shifts := batch.NewBuilder(&keyed) // a connector that applies changes by key is not given the third row
	for _, row := range [][]any{{batch.UpdateDelete, 1, "a"}, {batch.UpdateInsert, 2, "a"}, {batch.UpdateDelete, 2, "b"}, {batch.UpdateInsert, 3, "b"}} {
		must(t, shifts.Append(row[0].(batch.Op), row[1:]...))
	}
	err := tryEpoch(w, 1, shifts.Batch())
	must(t, err)
	want(t, "writes", book.Calls("write by changelog"), []string{"write by changelog: 4 rows in bucket 0"})
	want(t, "rows", len(rig.Lines(t, book.Path)), 4)
}

func TestAnEpochTooLargeToReplayFailsOnlyOnce(t *testing.T) {
	t.Parallel()
	s := startSwapping(t, rig.Options{}, "write.spool.size=100")
	s.push(ledger(t, "bad", withDefault("fails", "barrier:fatal")))
	sent := s.sent
	rig.WantStatus(t, s.tryStage(), codes.Internal, "fails in barrier", "write.spool.size")
	s.sent, s.staged = sent, nil
	s.crash()
	s.step()
	s.wantRunning("v1", "v1")
	s.check()
}

func TestFormatsThatDoNotMixWaitUntilNothingIsStaged(t *testing.T) {
	t.Parallel()
	s := startSwapping(t, rig.Options{})
	s.stage()
	s.push(ledger(t, "v2", newFormat(1, 2)))
	s.stage()
	s.wantRunning("v1", "v1")
	s.crash()
	s.stage()
	s.wantRunning("v1", "v1")
	must(t, s.tryCommit())
	want(t, "commits", s.book.Calls("commit")[1:], []string{"commit by v1: 4 of 6 stages"})
	s.step()
	s.wantRunning("v2", "v2")
	want(t, "the version that committed", s.lastBy("commit"), "v2")
	s.check()

	s.stage()
	s.sink.Properties["connector"], s.sink.Properties["retry.timeout"] = "ledger@v1", "0"
	err := tryEpoch(s.host.Writer(s.sink), s.epoch, rowsOf(0, 1))
	rig.WantStatus(t, err, codes.Unavailable, "staging format 2", "a later one")
	s.writers = []*client.Writer{s.host.Writer(s.sink)}
	s.step()
	commits := s.book.Calls("commit")
	want(t, "commits", commits[len(commits)-2:], []string{"commit by v2: 6 of 2 stages", "commit by v1: 7 of 1 stages"})
	s.check()
}

func TestAnEpochThatCannotGoBackDoesNotKeepTheSinkOnTheFailedVersion(t *testing.T) {
	t.Parallel()
	s := startSwapping(t, rig.Options{}, "retry.timeout=0")
	s.push(ledger(t, "v2", newFormat(2)))
	s.book.Fail("barrier", "pass", "fatal")
	sent := s.sent
	rig.WantStatus(t, s.tryStage(), codes.Internal, "cannot go back")
	s.sent, s.staged = sent, nil
	s.crash()
	s.step()
	s.wantRunning("v1", "v1")
	s.check()
}

func TestRowsThatANewVersionMadeDurableAreNotWrittenAgain(t *testing.T) {
	t.Parallel()
	for _, gathering := range [][]string{{"write.batch.size=1"}, {"write.task.max.size=1000", "bucket_by=id"}} {
		s := startSwapping(t, rig.Options{}, append(gathering, "commit.mode=local", "write_through=true")...)
		s.writers = s.writers[:1]
		s.push(ledger(t, "v2"))
		s.book.Fail("write", "pass", "fatal")
		s.step()
		want(t, "the version that ended the epoch", s.lastBy("barrier"), "v1")
		s.check()
	}
}

func TestASinkGoesBackToAnAtLeastOnceVersion(t *testing.T) {
	t.Parallel()
	h := rig.Start(t, rig.Options{})
	a, book := apiOf(t, h, ""), rig.NewBook(t, h.Dir)
	a.push(ledger(t, "v1", func(m *abi.Manifest) { m.Guarantee, m.Staging = abi.AtLeastOnce, nil }))
	sink := client.Sink{Name: "s", Schema: notes, Properties: book.Properties()}
	j := openJob(t, h.Client(), sink, book.Path, 1)
	j.coordinator = h.Coordinator(sink)
	j.step()
	a.push(ledger(t, "v2", withDefault("fails", "barrier:fatal")))
	j.step()
	j.step()
	want(t, "the epoch on trial", book.Calls("begin by v2"), []string{"begin by v2: 2 coordinated"})
	j.check()
}

func TestCommittingAnothersStagesDoesNotProveAVersion(t *testing.T) {
	t.Parallel()
	s := startSwapping(t, rig.Options{})
	s.stage()
	s.push(ledger(t, "v2", withDefault("fails", "write:fatal")))
	must(t, s.tryCommit())
	s.crash()
	s.step()
	s.wantRunning("v1", "v1")
	s.check()
}

func TestASinkDoesNotGoBackToAVersionThatNeverWrote(t *testing.T) {
	t.Parallel()
	s := startSwapping(t, rig.Options{}, "disposable=false")
	s.push(ledger(t, "v2", withDefault("fails", "write:panic")))
	rig.Eventually(t, "the writers have moved", func() bool { return slices.Equal(s.running("s"), []string{"v2", "v2"}) })
	s.push(ledger(t, "v3", without("disposable")))
	s.step()
	s.crash()
	s.step()
	s.wantRunning("v1", "v1")
	s.check()
}

func TestACrashDoesNotUndoARollback(t *testing.T) {
	t.Parallel()
	s := startSwapping(t, rig.Options{})
	s.push(ledger(t, "v2"))
	s.step()
	s.host.Ask("plugin", "rollback", "ledger")
	s.book.Fail("write", "panic")
	s.step()
	s.step()
	s.wantRunning("v1", "v1")
	s.check()
}

func TestOnlyAChangeOfTheFailedPropertiesGivesAVersionAnotherTry(t *testing.T) {
	t.Parallel()
	s := startSwapping(t, rig.Options{}, "disposable=false")
	s.push(ledger(t, "v2"))
	s.book.Fail("write", "fatal")
	s.step()
	s.host.Crash()
	other := s.sink
	other.Properties = s.book.Properties("commit.mode=coordinated")
	s.api, s.coordinator, s.writers = apiOf(t, s.host, ""), s.host.Coordinator(other), []*client.Writer{s.host.Writer(s.sink)}
	s.step()
	s.wantRunning("v1")
	s.sink = other
	s.crash()
	s.step()
	s.wantRunning("v2", "v2")
	s.check()
}

func TestPinnedSinksStay(t *testing.T) {
	t.Parallel()
	first := sandbox.Digest(ledger(t, "v1"))
	for _, pin := range []string{"ledger@v1", "ledger@sha256:" + first} {
		s := startSwapping(t, rig.Options{}, "connector="+pin)
		for _, name := range strings.Split("abcdefgh", "") {
			s.push(ledger(t, name))
			s.step()
		}
		s.host.Ask("plugin", "remove", "ledger@v1")
		s.crash()
		s.push(ledger(t, "last"))
		s.step()
		s.wantRunning("v1", "v1")
		s.check()
		s.sink.Properties["connector"] = "ledger@a"
		wantError(t, s.host.Client().Validate(t.Context(), s.sink), "unknown connector", "ledger last")
	}
}

func TestAnyHostFinishesACommitWithTheJournalsModule(t *testing.T) {
	t.Parallel()
	options := rig.Options{Dir: t.TempDir(), Args: []string{"--state", pgserver.NewDatabase(t).URL()}}
	s := startSwapping(t, options)
	s.stage()
	s.book.Fail("rendered", "fatal")
	rig.WantStatus(t, s.coordinator.Commit(s.epoch, s.staged...), codes.Internal, "fails in rendered")
	s.push(ledger(t, "v2", newFormat(2)))
	s.host.Kill()

	s.host = rig.Start(t, options)
	s.api = apiOf(t, s.host, "")
	s.open(s.host.Client(), s.sink, 2)
	want(t, "the version that finished the commit", s.lastBy("applied"), "v1")
	must(t, s.tryCommit())
	s.step()
	s.wantRunning("v2", "v2")

	other := apiOf(t, rig.Start(t, options), "")
	other.push(ledger(t, "v3", newFormat(2)))
	rig.Eventually(t, "the first host has moved", func() bool {
		s.step()
		return slices.Equal(s.running("s"), []string{"v3", "v3"})
	})
	s.check()
}
