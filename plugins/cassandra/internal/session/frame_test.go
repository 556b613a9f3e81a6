package session

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

func frameOf(flags, op byte, body string) []byte {
	return append(be.AppendUint32([]byte{0x80 | version, flags, 0, 0, op}, uint32(len(body))), body...)
}

const void, warning, payload = "\x00\x00\x00\x01", "\x00\x01\x00\x03big", "\x00\x02\x00\x01k\x00\x00\x00\x01v\x00\x01n\xff\xff\xff\xff"

var answers = map[string][]byte{
	"1 [] <nil> -1":    frameOf(flagWarnings|flagPayload, opResult, warning+payload+void),
	"4 [7 8] <nil> -1": frameOf(0, opResult, "\x00\x00\x00\x04\x00\x02\x07\x08 and the columns"),
	"0 [] bad 8704":    frameOf(flagWarnings, opError, warning+"\x00\x00\x22\x00\x00\x03bad"),
}

func TestAnswers(t *testing.T) {
	for want, frame := range answers {
		a, err := readAnswer(bytes.NewReader(frame))
		if got := fmt.Sprintf("%d %d %v %d", a.result, a.id, a.err, code(a.err)); err != nil || got != want {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
	for _, frame := range [][]byte{
		frameOf(0, opResult, "\x00\x01"), frameOf(flagWarnings, opResult, void), frameOf(0, opError, void+"\x00\x09short"),
		frameOf(1, opResult, void), []byte("HTTP/1.1 400 Bad Request"), {0x84, 0, 0, 0, opResult, 0x7f, 0, 0, 0},
	} {
		if _, err := readAnswer(bytes.NewReader(frame)); !errors.Is(err, errDamaged) {
			t.Errorf("% x gives %v", frame, err)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	for _, frame := range answers {
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		if a, err := readAnswer(bytes.NewReader(frame)); err == nil && a.result == resultVoid && frame[4] != opResult {
			t.Errorf("% x counts as a success", frame)
		}
	})
}

// TestOnlyAVoidResultIsAWrite has a node that gives each request the next of its answers.
func TestOnlyAVoidResultIsAWrite(t *testing.T) {
	ready, prepared, done := frameOf(0, opReady, ""), answers["4 [7 8] <nil> -1"], frameOf(0, opResult, void)
	unprepared, stray := frameOf(0, opError, "\x00\x00\x25\x00\x00\x04gone"), append([]byte{0x84, 0, 0, 9}, done[4:]...)
	for want, script := range map[string][][]byte{
		"<nil>":                 {prepared, unprepared, prepared, done},
		"gone":                  {prepared, unprepared, prepared, unprepared},
		"unexpected opcode 2":   {prepared, ready},
		"opcode 8 and kind 1":   {done},
		"belongs to no request": {prepared, stray},
		"ended: EOF":            {prepared, nil},
	} {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			for _, frame := range append([][]byte{ready}, script...) {
				var header [headerSize]byte
				_, _ = io.ReadFull(far, header[:])
				_, _ = io.CopyN(io.Discard, far, int64(be.Uint32(header[5:])))
				_, _ = far.Write(frame)
			}
			if script[len(script)-1] != nil {
				_, _ = io.Copy(io.Discard, far)
			}
		}()
		p, err := openPipe(near, &Options{Timeout: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		if err := p.execute([]*Bound{{Text: "INSERT", Values: []Value{nil, {}}}}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		p.close()
	}
}
