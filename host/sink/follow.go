package sink

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/registry"
)

const (
	// A version that cannot open for a passing reason is tried again after retryVersion. It is given
	// up once the old one has served an epoch after each of maxStrikes tries.
	retryVersion = time.Second
	maxStrikes   = 3
)

// Follower decides which version of the connector one stream runs: the active one, unless the sink is
// pinned or that version has failed it.
type Follower struct {
	// as is the stream's role and properties, for journal.Rejection.
	as string
	// seen is the registry's revision for which the decision stands, or 0.
	seen    uint64
	changed <-chan struct{}
	// active is the active version as of then. Rejected says that it has failed the sink.
	active   *registry.Plugin
	rejected bool
	// proven is the version to go back to.
	proven  *registry.Plugin
	release func()
	// withdrawn is its digest while an operator has rolled back from it.
	withdrawn string
	// accepted is the digest that the journal is known to have as the sink's.
	accepted string

	strikes   int
	suspect   bool
	notBefore time.Time
}

// Open calls open with the version that a new stream of an attached sink is to run, and if that fails,
// with the one that served the sink before. After success the follower is to be closed.
func (f *Follower) Open(ctx context.Context, s *Sink, role abi.Role, open func(*Sink) error) (*Sink, error) {
	f.as = string(role) + " " + s.fingerprint()
	choice, err := s.Timeline.Choice(ctx)
	if by := choice.Rejection.By; choice.Rejection.Digest != "" && by != f.as && strings.HasPrefix(by, string(role)) {
		err = s.Timeline.Pardon(ctx) // the properties that it failed on have changed
	}
	if err != nil {
		return nil, err
	}
	if last := s.predecessor(ctx, choice.Module); last != nil && !s.pinned() {
		f.prove(s, last)
	}
	f.accepted, f.changed = choice.Module, s.Host.Registry.Changed()
	s = f.decide(ctx, s, true)
	if err = open(s); errors.Is(err, registry.ErrUnfit) { // and so is no longer the active one
		if next := f.decide(ctx, s, true); next != s {
			s, err = next, open(next)
		}
	}
	if back := f.Fallback(s); err != nil && ctx.Err() == nil && back != nil && open(back) == nil {
		f.NotOpened(ctx, s.Plugin, back, err)
		return back, nil
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	if f.proven == nil {
		f.Served(ctx, s, true)
	}
	return s, nil
}

// earlier returns a version of the sink's connector, or nil.
func (s *Sink) earlier(ctx context.Context, digest string) *registry.Plugin {
	if p := s.Host.Registry.ByDigest(ctx, s.Tenant.Name, digest); p != nil && p.Name == s.Plugin.Name {
		return p
	}
	return nil
}

// predecessor is earlier for a version to go back to. An author who runs a file is not served by what
// that held in another run.
func (s *Sink) predecessor(ctx context.Context, digest string) *registry.Plugin {
	if p := s.earlier(ctx, digest); p != nil && (!s.fromPath() || s.Host.Registry.Held(s.definition.Properties["connector"], p)) {
		return p
	}
	return nil
}

// Distrust returns why the version that staged something may no longer run, or nil.
func (s *Sink) Distrust(ctx context.Context, stager journal.Stager) error {
	if p := s.earlier(ctx, stager.Digest); p != nil {
		if other, err := s.With(p); err == nil {
			return other.Permit()
		}
	}
	return nil
}

// Staging returns the sink under the version that staged something, or nil if that cannot serve it.
func (s *Sink) Staging(ctx context.Context, stager journal.Stager) *Sink {
	if p := s.earlier(ctx, stager.Digest); p != nil && !s.pinned() {
		if other, err := s.With(p); err == nil && other.Permitted() {
			return other
		}
	}
	return nil
}

// Close lets go of the version to go back to.
func (f *Follower) Close() {
	if f.release != nil {
		f.release()
	}
}

func (f *Follower) prove(s *Sink, p *registry.Plugin) {
	if f.proven == nil || f.proven.Digest != p.Digest {
		release := s.Host.Registry.Hold(p)
		f.Close()
		f.proven, f.release = p, release
	}
}

// Next returns the sink under the version that the stream should move to, or else running itself.
// Unless something has changed, it takes no lock.
func (f *Follower) Next(ctx context.Context, running *Sink) *Sink {
	if !running.Permitted() { // it cannot stay, and so can wait
		return f.decide(ctx, running, true)
	}
	if f.seen == running.Host.Registry.Revision() || time.Now().Before(f.notBefore) {
		return running
	}
	return f.decide(ctx, running, false)
}

// Changed returns a channel that closes when it is time to call Heard.
func (f *Follower) Changed() <-chan struct{} { return f.changed }

// Heard reports whether the sink's connector has a new active version, or the one running is no longer
// trusted. The stream can then act while it has time, and not while its client waits.
func (f *Follower) Heard(running *Sink) bool {
	f.changed = running.Host.Registry.Changed()
	active, err := running.Host.find(running.Tenant, running.definition.Properties)
	return !running.Permitted() || err == nil && !running.pinned() && active.Name == running.Plugin.Name && !f.isActive(active)
}

// Later makes Next decide again, since its last answer could not be followed.
func (f *Follower) Later() { f.seen = 0 }

// decide passes over a version that is not compiled yet, unless the stream can wait.
func (f *Follower) decide(ctx context.Context, running *Sink, canWait bool) *Sink {
	f.seen = running.Host.Registry.Revision()
	active, err := running.Host.find(running.Tenant, running.definition.Properties)
	if err != nil || running.pinned() || active.Name != running.Plugin.Name {
		f.active = nil
		return running
	}
	choice, err := running.Timeline.Choice(ctx)
	if err != nil {
		f.Later()
		return running
	}
	if !f.isActive(active) || f.active.Position != active.Position {
		f.strikes, f.suspect = 0, false
	}
	if f.withdrawn = ""; f.proven != nil {
		if now := running.earlier(ctx, f.proven.Digest); now != nil && now.State == journal.Withdrawn {
			f.withdrawn = now.Digest
		}
	}
	wanted := active
	f.active, f.accepted = active, choice.Module
	if f.rejected = choice.Rejection.Digest == active.Digest && choice.Rejection.Position == active.Position; f.rejected {
		if wanted = running.predecessor(ctx, choice.Module); wanted == nil || running.Host.Registry.Permit(running.Tenant.Name, wanted) != nil {
			return running
		}
		f.prove(running, wanted)
	}
	if wanted.Digest == running.Plugin.Digest || !canWait && !running.Host.Registry.Ready(wanted) {
		return running
	}
	next, err := running.With(wanted)
	if err == nil && running.Options.Mode != abi.Local && wanted.Manifest.Guarantee != abi.ExactlyOnce {
		if status, unknown := running.Timeline.Status(ctx); unknown != nil || status.Generation > 0 {
			err = errors.New("it is at-least-once, and the sink has had a coordinator; commit.mode = local would allow it")
		}
	}
	if err == nil {
		return next
	}
	if _, own := running.With(running.Plugin); own == nil {
		f.WentBack(ctx, wanted, running, err)
	}
	return running
}

func (f *Follower) isActive(p *registry.Plugin) bool {
	return f.active != nil && f.active.Digest == p.Digest
}

// Rejected returns the digest of the active version if that has failed the sink.
func (f *Follower) Rejected() string {
	if f.active == nil || !f.rejected {
		return ""
	}
	return f.active.Digest
}

// Fallback returns the sink under the version to go back to, or nil if running needs none or has none.
func (f *Follower) Fallback(running *Sink) *Sink {
	if f.proven == nil || f.proven.Digest == running.Plugin.Digest || f.proven.Digest == f.withdrawn {
		return nil
	}
	if back, err := running.With(f.proven); err == nil && back.Permitted() {
		return back
	}
	return nil
}

// Served notes that a version has got rows through. If it has made them visible, the sink's other and
// later streams take it as proven too.
func (f *Follower) Served(ctx context.Context, s *Sink, visible bool) {
	if f.prove(s, s.Plugin); f.suspect {
		f.strikes, f.suspect = f.strikes+1, false
	}
	if !visible || f.accepted == s.Plugin.Digest || !f.isActive(s.Plugin) && !s.pinned() {
		return
	}
	position := int64(-1)
	if f.active != nil {
		position = f.active.Position
	}
	if s.Timeline.Accept(ctx, s.Plugin.Digest, position) == nil { // or else after the next epoch
		f.accepted = s.Plugin.Digest
	}
}

// Passing reports whether a failure may have nothing to do with the version that met it.
func Passing(err error) bool {
	kind := abi.KindOf(err)
	return kind == abi.Retryable || kind == abi.OutcomeUnknown || errors.Is(err, quota.ErrReached)
}

// NotOpened notes that the version tried would not open, while the one running has.
func (f *Follower) NotOpened(ctx context.Context, tried *registry.Plugin, running *Sink, cause error) {
	switch {
	case ctx.Err() != nil:
	case Passing(cause) && f.strikes < maxStrikes:
		running.Log.Warn("cannot change the version yet", "to", tried.String(), "error", cause)
		f.seen, f.suspect, f.notBefore = 0, true, time.Now().Add(retryVersion)
	default:
		f.WentBack(ctx, tried, running, cause)
	}
}

// Failed notes that the version running has got through what the one tried could not heal. That is
// proof enough, unless the tenant had run out of something.
func (f *Follower) Failed(ctx context.Context, tried *registry.Plugin, running *Sink, cause error) {
	if errors.Is(cause, quota.ErrReached) {
		f.NotOpened(ctx, tried, running, cause)
	} else {
		f.WentBack(ctx, tried, running, cause)
	}
}

// WentBack sends all of the sink's streams from the active version, which has failed, to the one that
// this stream runs; or if that is itself unproven, to the one before.
func (f *Follower) WentBack(ctx context.Context, from *registry.Plugin, to *Sink, cause error) {
	if to = cmp.Or(f.Fallback(to), to); !f.isActive(from) || !to.Permitted() {
		return
	}
	f.prove(to, to.Plugin)
	f.rejected = true
	news, err := to.Timeline.Reject(ctx, journal.Rejection{Digest: from.Digest, Position: f.active.Position, Reason: cause.Error(), By: f.as}, to.Plugin.Digest)
	if err == nil && !news {
		return
	}
	to.Stats.Fallbacks.Add(1)
	to.Log.Error("the sink goes back to its earlier version", "from", from.String(), "to", to.Plugin.String(), "cause", cause)
	event := to.event(audit.SinkWentBack, cause)
	event.Version, event.SHA256 = from.Manifest.Version, from.Digest
	if to.Tenant.Audit(event); err == nil {
		err = to.Host.Registry.Refresh(ctx)
	}
	if err != nil {
		to.Log.Warn("the sink's other streams may not hear of it", "error", err)
	}
}
