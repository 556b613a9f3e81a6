package nats_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/test/natsserver"
	testrig "github.com/sinkhost/sinkhost/test/rig"
)

// subscriber is another client of the subject, which answers the first message.
func (r *rig) subscriber(answer string) (answered chan error) {
	conn, err := net.Dial("tcp", r.server.Address)
	r.check(err)
	r.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, "CONNECT {\"verbose\": false}\r\nSUB rows 1\r\nPING\r\n")
	r.check(err)
	lines := bufio.NewScanner(conn)
	skipTo := func(verb string) bool {
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), verb) {
				return true
			}
		}
		return false
	}
	skipTo("PONG")
	answered = make(chan error, 1)
	go func() {
		err := io.EOF
		if skipTo("MSG") {
			_, err = fmt.Fprintf(conn, "PUB %s %d\r\n%s\r\n", strings.Fields(lines.Text())[3], len(answer), answer)
		}
		answered <- err
	}()
	return answered
}

func TestOnlyAStreamConfirmsARow(t *testing.T) {
	r := start(t, natsserver.JetStream, `ping_interval: "50ms"`, "ping_max: 10000")
	r.createStream(`"subjects": ["rows"]`)
	var writer *sandbox.Instance
	testrig.Eventually(t, "a writer that opens within its short timeout", func() bool {
		writer = r.instance()
		_, err := writer.Open(t.Context(), r.with(props{"timeout": "500"}).sink)
		return err == nil
	})
	r.check(r.server.Ask("STREAM.DELETE.ROWS", ""))
	answered := r.subscriber(`{"ok": true}`)
	r.fails(write(t.Context(), writer, "a"), abi.OutcomeUnknown, "did not answer")
	r.check(<-answered)
}
