package soak

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/engine"
	"github.com/sinkhost/sinkhost/test/rig"
)

// fault is one kind of disturbance. fire returns once it has seen the effect, and otherwise fails the test.
type fault struct {
	name string
	fire func()
}

func (s *soak) faults() []fault {
	return []fault{
		{"operator's push", func() { s.push(s.nextLine(false)) }},
		{"tenant's push", func() { s.push(s.nextLine(true)) }},
		{"operator's rollback", func() { s.rollBack(s.nextLine(false)) }},
		{"tenant's rollback", func() { s.rollBack(s.nextLine(true)) }},
		{"crashing version", s.pushCrashing},
		{"damaged module", s.pushDamaged},
		{"cut connections", s.cut},
		{"lost reply", s.loseReply},
		{"client gone in an epoch", s.vanishInEpoch},
		{"client gone in a call", s.vanishInCall},
		{"connector's crash", s.crash},
		{"refused streams", s.refuse},
		{"suspension", s.suspend},
		{"handoff", s.handOff},
		{"reload", s.reload},
	}
}

func (s *soak) raises(metric string, cause func()) {
	before := s.metric(metric)
	cause()
	s.until(metric+" rises", func() bool {
		time.Sleep(200 * time.Millisecond) // a scrape is dear
		return s.metric(metric) > before
	})
}

// cut goes on until the host has to heal, since the connector gets over most cuts by itself.
func (s *soak) cut() {
	between, before := pick(s.random, s.tenants).proxy, s.metric("sinkhost_retries_total")
	s.until("the host heals a cut connection", func() bool {
		cut := 0
		for range 10 {
			cut += between.Cut()
			time.Sleep(20 * time.Millisecond)
		}
		return cut > 0 && s.metric("sinkhost_retries_total") > before
	})
}

// loseReply picks a transaction that has moved rows out of staging.
func (s *soak) loseReply() {
	between := pick(s.random, s.tenants).proxy
	before := between.Lost()
	between.LoseReply("DELETE ", "COMMIT")
	s.until("a reply is lost", func() bool { return between.Lost() > before })
}

// vanish ends the sessions of up to a quarter of the jobs, and waits until they are back at work.
func (s *soak) vanish(exit func(*engine.Session, context.CancelFunc) error) {
	victims := map[*job]int64{}
	for range len(s.jobs) / 4 {
		j := pick(s.random, s.jobs)
		victims[j] = j.sessions.Load()
	}
	for j := range victims {
		j.exit.Store(&exit)
	}
	for j, sessions := range victims {
		s.until(j.Sink.Name+" is back", func() bool { return j.exit.Load() == nil && j.sessions.Load() > sessions && j.checkpoints.Load() > 0 })
	}
}

func (s *soak) vanishInEpoch() {
	s.vanish(func(session *engine.Session, _ context.CancelFunc) error {
		defer time.Sleep(50 * time.Millisecond) // or the rows might never leave the client
		return session.Dangle()
	})
}

func (s *soak) vanishInCall() {
	delay := time.Duration(s.random.IntN(15000)) * time.Microsecond
	s.vanish(func(session *engine.Session, drop context.CancelFunc) error {
		defer time.AfterFunc(delay, drop).Stop()
		for {
			if err := session.Advance(1); err != nil {
				return err
			}
		}
	})
}

func (s *soak) crash() {
	book := pick(s.random, s.tenants).book
	s.raises("sinkhost_traps_total", func() {
		book.Fail(pick(s.random, []string{"begin", "write", "barrier", "commit", "applied"}), "panic")
		s.until("the connector crashes", func() bool { return len(book.Unfired()) == 0 })
	})
}

func (s *soak) refuse() {
	i := s.random.IntN(len(s.tenants))
	owner, other := s.tenants[i], s.tenants[(i+1)%len(s.tenants)]
	try := func(token string, want codes.Code, properties map[string]string) {
		c, err := client.Dial(s.host.Address, client.WithToken(token))
		rig.Must(s.t, err)
		defer c.Close()
		_, err = c.OpenWriter(s.t.Context(), client.Sink{Name: "refused", Schema: engine.Schema, Properties: properties})
		rig.WantStatus(s.t, err, want)
	}
	try("not a token", codes.Unauthenticated, s.folder(owner, "refused").properties)
	try(owner.api.Token, codes.PermissionDenied, s.folder(other, "refused").properties)
	try(owner.api.Token, codes.InvalidArgument, rig.With(s.folder(owner, "refused").properties, "no.such.property=1"))
}

func (s *soak) suspend() {
	p := pick(s.random, s.pipelines)
	details, err := p.order(s.t.Context(), pipeline.Suspend)
	if rig.Must(s.t, err); details.State != pipeline.Suspended {
		s.t.Fatalf("%s is %s after the order to suspend", p.name, details.State)
	}
	time.Sleep(commitEvery)
	_, err = p.order(s.t.Context(), pipeline.Resume)
	rig.Must(s.t, err)
}

// handOff tries again, since an earlier fault may have made the pipeline start over.
func (s *soak) handOff() {
	p := pick(s.random, s.pipelines)
	rollovers := func(d pipeline.Details) int {
		if i := slices.IndexFunc(d.Groups, func(g pipeline.Group) bool { return g.ID == 0 }); i >= 0 {
			return d.Groups[i].Rollovers
		}
		return 0
	}
	var before pipeline.Details
	s.until(p.name+" has handed off", func() bool {
		time.Sleep(100 * time.Millisecond) // a tenant's orders are rationed
		rig.Must(s.t, p.owner.api.Get(s.t.Context(), "/v1/pipelines/"+p.name, &before))
		after, err := p.order(s.t.Context(), pipeline.Handoff, 0)
		return err == nil && rollovers(after) > rollovers(before)
	})
}

// reload changes a secret, which restarts the tenant's connectors.
func (s *soak) reload() {
	verdicts := func() int { return strings.Count(s.host.Log(), `"file":"`+s.configFile) }
	before := verdicts()
	pick(s.random, s.tenants).rotations++
	s.configure()
	s.until("the configuration is read", func() bool { return verdicts() > before })
	if s.metric("sinkhost_config_refused") != 0 {
		s.t.Fatal("the configuration is refused")
	}
}
