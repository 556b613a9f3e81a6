package nats_test

import (
	"bytes"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/natsserver"
	"github.com/sinkhost/sinkhost/test/proxy"
	testrig "github.com/sinkhost/sinkhost/test/rig"
)

func TestCargo(t *testing.T) {
	built.NeedToolchain(t, "rust")
	output, err := exec.Command("env", "-u", "CARGO_BUILD_TARGET", "cargo", "test", "--offline", "--locked").CombinedOutput()
	if err != nil || !bytes.Contains(output, []byte("frames ... ok")) {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestConfirmedRowsSurviveAKilledServer(t *testing.T) {
	r := start(t, natsserver.JetStream)
	r.check(r.validate())
	r.prints()
	if r.server.Ask("STREAM.INFO.ROWS", "") == nil {
		t.Error("validating or reading has created the stream")
	}
	notes := []string{"\r\nPUB rows 1\r\nx\r\n"}
	for i := range 5000 {
		notes = append(notes, strconv.Itoa(i))
	}
	writer := r.writer()
	r.check(write(t.Context(), writer, notes...))

	r.server.Crash()
	r.fails(r.validate(), abi.Retryable, r.server.Address)
	r.check(r.server.Start())
	r.check(write(t.Context(), writer, "on a new connection"))
	want := messages(append(notes, "on a new connection")...)
	r.holds(want...)
	r.prints(want...)
}

func TestChangesOfAKeyedSink(t *testing.T) {
	r := start(t, natsserver.JetStream)
	r.createStream(`"subjects": ["rows", "other.>"]`)
	r.check(write(t.Context(), r.with(props{"subject": "other.a"}).writer(), "a", "b"))
	r.check(r.server.Ask("STREAM.MSG.DELETE.ROWS", `{"seq": 2}`))

	r.sink.Type = abi.Retract
	rows := batch.NewBuilder(&schema)
	var want []string
	for _, op := range []batch.Op{batch.Insert, batch.UpdateDelete, batch.UpdateInsert, batch.Delete} {
		r.check(rows.Append(op, 1, nil))
		want = append(want, `{"op":"`+op.String()+`","id":1,"note":null}`)
	}
	_, err := r.writer().Write(t.Context(), rows.Batch())
	r.check(err)
	r.holds(append(messages("a"), want...)...)
	r.prints(want...)
	r.fails(r.with(props{"op_field": "note"}).validate(), abi.InvalidConfig, "op_field")
}

func TestRowsThatAreTooLarge(t *testing.T) {
	for limit, config := range map[string][2]string{"max_payload": {"max_payload: 500", "-1"}, "max_msg_size": {"", "500"}} {
		r := start(t, natsserver.JetStream, config[0])
		r.createStream(`"subjects": ["rows"], "max_msg_size": ` + config[1])
		largest := strings.Repeat("x", 500-len(messages("")[0]))
		var aside []int64
		r.check(write(badrow.WithHandler(t.Context(), func(row badrow.Row) error {
			aside = append(aside, row.Number)
			return nil
		}), r.writer(), largest, largest+"x", "small"))
		if r.holds(messages(largest, "small")...); !slices.Equal(aside, []int64{2}) {
			t.Errorf("%s sets aside the rows %v", limit, aside)
		}
		r.fails(write(t.Context(), r.writer(), largest+"x"), abi.BadData, limit)
	}
}

func TestTargetsThatDoNotFit(t *testing.T) {
	r := start(t)
	r.fails(r.validate(), abi.TargetMismatch, "JetStream is not enabled")

	r = start(t, natsserver.JetStream)
	r.fails(r.with(props{"create_stream": ""}).validate(), abi.TargetMismatch, "no stream takes the subject rows")
	r.fails(r.with(props{"subject": "rows\r\nPING"}).validate(), abi.InvalidConfig, "white space")
	r.createStream(`"subjects": ["rows"], "no_ack": true`)
	r.fails(r.validate(), abi.TargetMismatch, "no_ack")
	_, err := r.instance().Open(t.Context(), r.with(props{"subject": "other"}).sink)
	r.fails(err, abi.TargetMismatch, "name already in use")
}

func TestUnconfirmedRowsFailTheWrite(t *testing.T) {
	r := start(t, natsserver.JetStream)
	r.createStream(`"subjects": ["rows"], "max_msgs": 2, "discard": "new"`)
	between := proxy.New(t, r.server.Address)
	r.granted = append(r.granted, between.Address)
	writer := r.with(props{"url": between.Address}).writer()
	between.LoseReply(`"seq":`)
	if r.fails(write(t.Context(), writer, "a"), abi.OutcomeUnknown, "connection"); between.Lost() != 1 {
		t.Error("no acknowledgement was lost")
	}

	r.fails(write(t.Context(), r.writer(), "b", "c"), abi.OutcomeUnknown, "maximum messages exceeded")
	r.holds(messages("a", "b")...)

	writer = r.writer()
	r.check(r.server.Ask("STREAM.DELETE.ROWS", ""))
	r.fails(write(t.Context(), writer, "d"), abi.OutcomeUnknown, "no stream took the message")
}

func TestLogins(t *testing.T) {
	r := start(t, natsserver.JetStream, `authorization { timeout: 60, users: [
		{user: me, password: "a\"b", permissions: {publish: [rows, "$JS.API.STREAM.NAMES", "$JS.API.STREAM.INFO.*", "$JS.API.STREAM.CREATE.*"], subscribe: "_INBOX.>"}},
		{user: limited, password: c, permissions: {publish: "$JS.API.>"}}]}`)
	r.check(write(t.Context(), r.with(props{"username": "me", "password": `a"b`}).writer(), "a"))
	r.fails(r.validate(), abi.InvalidConfig, "Authorization Violation")
	r.fails(r.with(props{"username": "me", "password": "wrong"}).validate(), abi.InvalidConfig, "Authorization Violation")
	r.fails(r.with(props{"username": "me", "token": "t"}).validate(), abi.InvalidConfig, "not both")
	limited := r.with(props{"username": "limited", "password": "c"})
	r.fails(write(t.Context(), limited.writer(), "b"), abi.TargetMismatch, `Permissions Violation for Publish to "rows"`)
	limited.prints(messages("a")...)

	r = start(t, natsserver.JetStream, `authorization { timeout: 60, token: sesame }`)
	r.check(write(t.Context(), r.with(props{"token": "sesame"}).writer(), "a"))
	r.fails(r.with(props{"token": "wrong"}).validate(), abi.InvalidConfig, "Authorization Violation")
}

func TestTLS(t *testing.T) {
	r := start(t, natsserver.JetStream)
	r.fails(r.with(props{"url": "tls://" + r.server.Address}).validate(), abi.InvalidConfig, "does not offer TLS")

	r = start(t, natsserver.JetStream, natsserver.TLS)
	r.fails(r.validate(), abi.InvalidConfig, "certificate")
	r.fails(r.with(props{"ssl.root.cert": certs.NewCA().PEM}).validate(), abi.InvalidConfig, "certificate")
	r.check(r.with(props{"ssl.root.cert": r.server.CA.PEM}).validate())

	r = start(t, natsserver.JetStream, natsserver.MutualTLS)
	r = r.with(props{"ssl.root.cert": r.server.CA.PEM})
	r.fails(r.validate(), abi.InvalidConfig, "certificate")
	client := r.server.CA.Client("me")
	r = r.with(props{"ssl.cert": client.Certificate, "ssl.key": client.Key})
	r.check(write(t.Context(), r.writer(), "a"))
	r.prints(messages("a")...)
}

func TestTheNextServerIsTried(t *testing.T) {
	r := start(t, natsserver.JetStream)
	var down string
	r.check(daemon.FreeAddresses(&down))
	r.granted = append(r.granted, down)
	r.check(r.with(props{"url": down + ", nats://" + r.server.Address}).validate())
}

func TestAnIdleWriterAnswersPings(t *testing.T) {
	r := start(t, natsserver.JetStream, `ping_interval: "50ms"`, "ping_max: 10000", "trace: true")
	writer := r.writer()
	r.check(writer.Idle(t.Context()))
	testrig.Eventually(t, "two pongs", func() bool {
		r.check(writer.Idle(t.Context()))
		return strings.Count(r.server.Log(), "<<- [PONG]") >= 2
	})
}
