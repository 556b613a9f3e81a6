package main

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/proxy"
	"github.com/sinkhost/sinkhost/test/redisserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// newLog returns the sink of a stream, in which a command that is sent twice shows.
func newLog(t *testing.T, properties ...string) *sink {
	t.Helper()
	return newSink(t, "n int32", append(properties, "redis_value_type=stream", "stream=log", "key_format=n", "value_format={n}")...)
}

func TestALostReplyIsReportedAndNothingIsSentAgain(t *testing.T) {
	between := proxy.New(t, shared.Get(t).Address)
	s := newLog(t, "redis.url=redis://"+between.Address, "password="+redisserver.Password)
	s.send(ins(1))
	between.LoseReply("QUEUED")
	suite.WantError(t, s.try(ins(2), ins(3)), abi.OutcomeUnknown)
	s.want("log", "[n=1 n=2 n=3]")
}

func TestAConnectionThatDiedWhileQuietIsReplaced(t *testing.T) {
	s := newLog(t)
	s.send(ins(1))
	s.do("client", "kill", "type", "normal")
	s.send(ins(2))
	s.want("log", "[n=1 n=2]")
}

func TestPassingRefusalsAreSentAgain(t *testing.T) {
	for word, setting := range map[string]string{"OOM": "maxmemory", "NOREPLICAS": "min-replicas-to-write"} {
		t.Run(word, func(t *testing.T) {
			s := newLog(t, "retry.max=0")
			s.do("config", "set", setting, "1")
			defer s.do("config", "set", setting, "0")
			suite.WantError(t, s.try(ins(1), ins(2)), abi.Retryable, word)

			s.do("config", "resetstat")
			s.Sink.Properties["retry.max"] = "20"
			result := make(chan error)
			go func() { result <- s.try(ins(1), ins(2)) }()
			rig.Eventually(t, "the server refuses", func() bool { return hasReplied(s, s.servers[0], word) })
			s.do("config", "set", setting, "0")
			rig.Must(t, <-result)
			s.want("log", "[n=1 n=2]")
		})
	}
}

func TestMissingPermissions(t *testing.T) {
	for rules, written := range map[string][]string{
		"~other +@all": nil, "~* +@all -xadd": nil, "~* +@all -exec": nil,
		"~* +@all -multi": {"log", "[n=1 n=2]"}, // which then run one by one
	} {
		s := newLog(t, "redis.url=redis://limited:pw@"+shared.Get(t).Address)
		args := []any{"acl", "setuser", "limited", "reset", "on", ">pw"}
		for rule := range strings.FieldsSeq(rules) {
			args = append(args, rule)
		}
		s.do(args...)
		suite.WantError(t, s.try(ins(1), ins(2)), abi.TargetMismatch, "NOPERM")
		s.want(written...)
	}
}

func TestWaitingForReplicas(t *testing.T) {
	s := newLog(t, "wait.replicas=1", "wait.timeout=50ms")
	suite.WantError(t, s.try(ins(1)), abi.OutcomeUnknown, "0 replicas")

	host, port, _ := net.SplitHostPort(s.servers[0].Address)
	replica, err := redisserver.Launch("--replicaof", host, port)
	rig.Must(t, err)
	defer replica.Close()
	s.Sink.Properties["wait.timeout"] = "1m"
	s.send(ins(2))
	if n := replica.Client.XLen(t.Context(), "log").Val(); n != 2 {
		t.Errorf("the replica has %d entries", n)
	}
	// Since Redis 7.2, WAIT returns at once after a delete that finds nothing.
	offset := func() string { return s.InfoMap(t.Context(), "replication").Item("Replication", "master_repl_offset") }
	s = newSink(t, "id int32 key", "wait.replicas=1", "wait.timeout=1m")
	before := offset()
	if s.send(del(1)); offset() == before {
		t.Error("the replica was given nothing to confirm")
	}
	s.want()
	suite.WantError(t, newLog(t, "redis.url="+replica.URL(), "retry.max=0").try(ins(3)), abi.Retryable, "READONLY")
}

func TestClientCertificates(t *testing.T) {
	server := shared.Get(t)
	secure := "redis.url=rediss://:" + redisserver.Password + "@" + server.TLSAddress + "/3"
	s := newLog(t, secure+"#insecure")
	s.send(ins(1))
	s.want()
	s.do("config", "set", "tls-auth-clients", "yes")
	defer s.do("config", "set", "tls-auth-clients", "optional")
	with := func(pair certs.Pair) error {
		return newLog(t, secure, "ssl.root.cert="+server.CA.PEM, "ssl.cert="+pair.Certificate, "ssl.key="+pair.Key).try(ins(1))
	}
	rig.Must(t, with(server.CA.Client("app")))
	// The server's alert races with its reset of the connection, so the kind of error varies.
	if with(certs.NewCA().Client("app")) == nil {
		t.Error("a stranger's certificate is taken")
	}
}

func TestAPasswordIsNotEchoed(t *testing.T) {
	shared.Get(t)
	server, err := redisserver.Launch("--requirepass", "", "--rename-command", "hello", "", "--rename-command", "auth", "", "--appendonly", "no")
	rig.Must(t, err)
	defer server.Close()
	err = newLog(t, "redis.url=redis://:hush@"+server.Address).Validate()
	if suite.WantError(t, err, abi.InvalidConfig, "unknown command"); strings.Contains(err.Error(), "hush") {
		t.Error(err)
	}
}

func TestURLs(t *testing.T) {
	for text, want := range map[string]string{
		"redis://db":                                        "[db:6379] {  0 false false} false",
		"rediss://u:p%2F@[::1]:07000/2#insecure":            "[[::1]:7000] {u p/ 2 true true} false",
		`["redis://:p@a/?protocol=resp3","redis://:p@b:1"]`: "[a:6379 b:1] { p 0 false false} true",
	} {
		if addresses, a, cluster, err := parseURLs(text); err != nil || fmt.Sprint(addresses, a, cluster) != want {
			t.Errorf("%s gives %v, %v", text, fmt.Sprint(addresses, a, cluster), err)
		}
	}
	for _, text := range []string{
		"hush", "unix:///hush", "redis://:a/hush@db", "redis://:a#hush@db", "redis://:hush%@db", "redis://db:0", "redis://db/hush", "redis://db?password=hush", "redis://db#insecure",
		"[]", "[hush]", `["redis://:hush@a", "redis://b"]`, `["redis://a/1"]`, `["redis://a", 1]`, "redis://a,hush",
	} {
		if _, _, _, err := parseURLs(text); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gives the error %v", text, err)
		}
	}
}

func FuzzURLs(f *testing.F) {
	f.Add("redis://u:p@db:1/2")
	f.Add(`["rediss://[::1]#insecure"]`)
	f.Fuzz(func(t *testing.T, text string) {
		addresses, a, _, err := parseURLs(text)
		if err != nil {
			return
		}
		again := url.URL{Scheme: "redis", User: url.UserPassword(a.user, a.password), Host: addresses[0], Path: fmt.Sprint("/", a.database)}
		a.tls, a.insecure = false, false
		if address, same, err := parseURL(again.String()); err != nil || address != addresses[0] || same != a {
			t.Errorf("%q gives %s, which gives %s, %v, %v", text, &again, address, same, err)
		}
	})
}
