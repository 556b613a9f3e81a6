package main

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/session"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/cassandraserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestNamesKeepTheirCase(t *testing.T) {
	f := newFixture(t, `"meterId" int PRIMARY KEY, "lastRead" text, lastread text`, "meterId int32 key, lastRead varchar")
	f.set("cassandra.table="+strings.ToUpper(f.table), `cassandra.keyspace="`+cassandraserver.Keyspace+`"`) // as CQL reads them
	f.send(ins(1, "a"), ins(2, "b"), del(1, "a"))
	f.want(`"meterId" AS id, "lastRead" AS own, lastread`, `{"id": 2, "own": "b", "lastread": null}`)
}

func TestWhatFitsATable(t *testing.T) {
	f := newFixture(t, "a int, b int, c int, v text, s text STATIC, PRIMARY KEY ((a, b), c)", "a int32")
	const keys = "c int32 key, b int32 key, a int32 key"
	for columns, words := range map[string]string{
		"a int32 key, b int32 key, c int32":        `the sink's key is ("a", "b")`,
		keys + ", v varchar key":                   `the primary key is ("a", "b", "c")`,
		"a int32, b int32, v varchar":              `no column "c"`,
		keys + ", V varchar":                       `no column "V"`,
		keys + ", s varchar":                       "static",
		keys + ", v bytea":                         `column "v": bytea does not go into text`,
		"a float64 key, b int32 key, c int32 key":  "float64 does not go into int",
		"a int32, b int32, c int32, v varchar key": "primary_key",
	} {
		f.Sink.Schema, f.Sink.Type = suite.Columns(columns), abi.Upsert
		suite.WantError(t, f.Validate(), abi.TargetMismatch, words, f.table)
	}
	f.Sink.Schema, f.Sink.Type = suite.Columns("a int32, b int32, c int32, v varchar key"), abi.AppendOnly
	suite.WantError(t, f.Validate(), abi.TargetMismatch, "primary_key")
	f.Sink.Schema = suite.Columns("a int32 key, b int32, c int32, v varchar")
	f.send(ins(1, 2, 3, "first"), ins(1, 2, 4, "other"), ins(1, 2, 3, "last"))
	f.want("c, v", `{"c": 3, "v": "last"}`, `{"c": 4, "v": "other"}`)

	f.Sink.Schema, f.Sink.Type = suite.Columns(keys), abi.Upsert
	f.set()
	f.send(del(4, 2, 1), ins(5, 2, 1))
	f.want("c, v", `{"c": 3, "v": "last"}`, `{"c": 5, "v": null}`)

	suite.WantError(t, newFixture(t, "id int PRIMARY KEY, n counter", "id int32 key, n int64").Validate(), abi.TargetMismatch, "counter")
	f.set("cassandra.table=missing")
	suite.WantError(t, f.Validate(), abi.TargetMismatch, `no table "missing"`)
	if described, err := f.Describe(); err != nil || described.Schema != nil {
		t.Errorf("a missing table is described as %v, %v", described, err)
	}
}

func TestATableThatIsMadeAnew(t *testing.T) {
	f := newFixture(t, "id int PRIMARY KEY, v bigint", "id int32 key, v int64")
	f.send(ins(1, 1))
	f.do("DROP TABLE @")
	f.do("CREATE TABLE @ (id int PRIMARY KEY, v double)")
	f.send(ins(2, 2))
	f.want("v", `{"v": 2.0}`)
	f.do("DROP TABLE @")
	f.SetAside = true
	suite.WantError(t, f.try(ins(3, 3)), abi.TargetMismatch, "no table")
}

func TestAccess(t *testing.T) {
	f := newFixture(t, idAndText, idAndV, "cassandra.datacenter=elsewhere")
	suite.WantError(t, f.Validate(), abi.InvalidConfig, `"elsewhere"`, cassandraserver.Datacenter)

	for _, role := range []string{"reader", "writer"} {
		f.do(fmt.Sprintf("CREATE ROLE %s%s WITH LOGIN = true AND PASSWORD = 'secret'", f.table, role))
	}
	f.do("GRANT MODIFY ON @ TO " + f.table + "writer")
	f.set("cassandra.datacenter="+cassandraserver.Datacenter, "cassandra.username="+f.table+"reader", "cassandra.password=secret")
	suite.WantError(t, f.Validate(), abi.TargetMismatch, "MODIFY")
	f.set("cassandra.username=" + f.table + "writer")
	f.send(ins(1, "a"))

	t.Log("too few replicas")
	f.set("cassandra.consistency=two")
	f.SetAside = true
	suite.WantError(t, f.try(ins(2, "b")), abi.OutcomeUnknown, "consistency level TWO")
	f.wantCount(1)
}

func TestProperties(t *testing.T) {
	for set, words := range map[string]string{
		"cassandra.consistency=any":     "local_quorum",
		"cassandra.url=localhost:1,":    "HOST:PORT",
		"cassandra.url=localhost:70000": "HOST:PORT",
		"cassandra.url=me:pw@localhost": "HOST:PORT",
		"cassandra.password=":           "go together",
	} {
		properties := rig.With((&cassandraserver.Server{Address: "127.0.0.1:1"}).Properties("t"), set)
		err := sinktest.New(t, factory{}, abi.Sink{Schema: suite.Columns(idAndV), Properties: properties}).Validate()
		suite.WantError(t, err, abi.InvalidConfig, words)
	}
}

// TestPeersNeedGrants has the node tell of two more, at ports on which the test hangs up.
func TestPeersNeedGrants(t *testing.T) {
	f := newFixture(t, idAndText, idAndV)
	peers := map[string]string{}
	for i, datacenter := range []string{cassandraserver.Datacenter, "remote"} {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.%d:0", i+2))
		if err != nil {
			t.Skip("needs more loopback addresses:", err)
		}
		defer listener.Close()
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_ = conn.Close()
			}
		}()
		peers[datacenter] = listener.Addr().String()
		ip, port, _ := net.SplitHostPort(peers[datacenter])
		f.do(fmt.Sprintf("INSERT INTO system.peers_v2 (peer, peer_port, native_address, native_port, data_center, rack, host_id, release_version, tokens) "+
			"VALUES ('%[1]s', %[2]s, '%[1]s', %[2]s, '%[3]s', 'r', uuid(), '5.0.0', {'1'})", ip, port, datacenter))
		defer f.do(fmt.Sprintf("DELETE FROM system.peers_v2 WHERE peer = '%s'", ip))
	}
	validate := func(host *rig.Host, set ...string) error {
		return host.Client().Validate(t.Context(), client.Sink{ID: 1, Database: "db", Name: "s", Schema: f.Sink.Schema,
			Properties: rig.With(f.server.Properties(f.table), append(set, "connector=cassandra")...)})
	}
	start := func(args ...string) *rig.Host {
		return rig.Start(t, rig.Options{Connectors: []string{"plugins/cassandra"}, Build: []string{"-tags=faults"}, Args: append(args, "--allow-net", f.server.Address)})
	}
	host := start()
	rig.WantWords(t, fmt.Sprint(validate(host)), "--allow-net "+peers[cassandraserver.Datacenter])
	rig.Must(t, validate(host, "cassandra.discover_peers=false"))

	t.Log("a peer that is down is passed over, and one of another datacenter needs no grant")
	rig.Must(t, validate(start("--allow-net", peers[cassandraserver.Datacenter])))
}

func TestAServerThatTakesNoTimestamps(t *testing.T) {
	shared.Get(t) // which skips the test where there is no server
	server, err := cassandraserver.Launch("-Xmx768m", "-XX:TieredStopAtLevel=1", "-Dcassandra.config.allow_system_properties=true",
		"-Dcassandra.settings.user_timestamps_enabled=false")
	rig.Must(t, err)
	defer server.Close()
	for _, text := range []string{"CREATE TABLE shop.t (" + idAndText + ")", "CREATE ROLE app WITH LOGIN = true AND PASSWORD = 'secret'", "GRANT MODIFY ON shop.t TO app"} {
		rig.Must(t, server.Session.Query(text).Exec())
	}
	properties := rig.With(server.Properties("t"), "cassandra.username=app", "cassandra.password=secret")
	suite.WantError(t, sinktest.New(t, factory{}, abi.Sink{Schema: suite.Columns(idAndV), Properties: properties}).Validate(), abi.TargetMismatch, "USING TIMESTAMP")
}

func TestWhatANodeLacksIsNoFaultOfARow(t *testing.T) {
	f := newFixture(t, idAndText, idAndV)
	for _, text := range []string{"INSERT INTO @ (id, missing) VALUES (1, 1)", "INSERT INTO @missing (id) VALUES (1)", "INSERT INTO no@ (id) VALUES (1)"} {
		if err := f.server.Session.Query(f.spell(text)).Exec(); err == nil || session.Invalid(err) {
			t.Errorf("%s gives %v, which would set the row aside", text, err)
		}
	}
}
