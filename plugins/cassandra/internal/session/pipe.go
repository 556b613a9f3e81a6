package session

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"sync"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// Bound is a statement with its values.
type Bound struct {
	Text   string
	Values []Value
}

// pipe is a connection to one node for writes alone. In the sandbox the driver takes longer over each row and
// request than the node does. A pipe is never mended: its session is replaced.
type pipe struct {
	conn    net.Conn
	options *Options
	reading sync.WaitGroup

	preparing sync.Mutex
	prepared  map[string][]byte

	mu sync.Mutex
	// streams are by their ids, and idle has those without a request.
	streams, idle []*stream
	// ended is closed once failure is set.
	ended   chan struct{}
	failure error
}

// stream carries one request at a time.
type stream struct {
	id    uint16
	frame []byte
	// asked says that an answer is due, for which answers has room.
	asked   bool
	answers chan answer
}

func openPipe(conn net.Conn, options *Options) (*pipe, error) {
	p := &pipe{conn: conn, options: options, prepared: map[string][]byte{}, ended: make(chan struct{})}
	p.reading.Go(p.read)
	s := p.take()
	defer p.put(s)
	a := p.ask(s, appendShort(appendShort(be.AppendUint16(beginFrame(nil, opStartup), 1), "CQL_VERSION"), "3.0.0"), connectTimeout)
	if a.op == opAuthenticate && options.Username != "" {
		a = p.ask(s, appendLong(beginFrame(nil, opAuthResponse), "\x00"+options.Username+"\x00"+options.Password), connectTimeout)
	}
	if a.op != opReady && a.op != opAuthSuccess {
		p.close()
		return nil, unexpected(a)
	}
	return p, nil
}

func unexpected(a answer) error {
	return cmp.Or(a.err, fmt.Errorf("the node's answer has the unexpected opcode %d and kind %d", a.op, a.result))
}

func (p *pipe) read() {
	for in := bufio.NewReader(p.conn); ; {
		a, err := readAnswer(in)
		if err == nil {
			err = p.hand(a)
		}
		if err != nil {
			p.end(fmt.Errorf("the connection to %s ended: %w", p.conn.RemoteAddr(), err))
			return
		}
	}
}

func (p *pipe) hand(a answer) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if int(a.stream) < len(p.streams) && p.streams[a.stream].asked {
		s := p.streams[a.stream]
		s.asked = false
		s.answers <- a
		return nil
	}
	return fmt.Errorf("an answer belongs to no request: %s", unexpected(a).Error())
}

func (p *pipe) end(failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure == nil {
		p.failure = failure
		close(p.ended)
		_ = p.conn.Close()
	}
}

func (p *pipe) broken() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failure != nil
}

func (p *pipe) close() {
	p.end(net.ErrClosed)
	p.reading.Wait()
}

func (p *pipe) take() (s *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		s, p.idle = p.idle[last], p.idle[:last]
		return s
	}
	s = &stream{id: uint16(len(p.streams)), answers: make(chan answer, 1)}
	p.streams = append(p.streams, s)
	return s
}

func (p *pipe) put(s *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s)
}

// ask ends the pipe if no answer comes, so that a late one is never taken for that of the stream's next request.
func (p *pipe) ask(s *stream, frame []byte, timeout time.Duration) answer {
	be.PutUint16(frame[2:], s.id)
	be.PutUint32(frame[5:], uint32(len(frame)-headerSize))
	p.mu.Lock()
	failure := p.failure
	s.asked = failure == nil
	p.mu.Unlock()
	if failure != nil {
		return answer{err: failure}
	}
	_, _ = p.conn.Write(frame) // a failure ends the reading too
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case a := <-s.answers:
		return a
	case <-timer.C:
		p.end(fmt.Errorf("%s has not answered within %s", p.conn.RemoteAddr(), timeout))
	case <-p.ended:
	}
	return answer{err: p.failure}
}

func (p *pipe) prepare(s *stream, text string) ([]byte, error) {
	p.preparing.Lock()
	defer p.preparing.Unlock()
	if p.prepared[text] == nil {
		a := p.ask(s, appendLong(beginFrame(nil, opPrepare), text), p.options.Timeout)
		if a.result != resultPrepared {
			return nil, unexpected(a)
		}
		p.prepared[text] = a.id
	}
	return p.prepared[text], nil
}

// execute prepares the statements again if the node has forgotten one, in which case it has applied none.
func (p *pipe) execute(statements []*Bound) error {
	s := p.take()
	defer p.put(s)
	err := p.sendBatch(s, statements)
	if code(err) == gocql.ErrCodeUnprepared {
		p.preparing.Lock()
		clear(p.prepared)
		p.preparing.Unlock()
		err = p.sendBatch(s, statements)
	}
	return err
}

// keptFrame is the most memory that a stream keeps for its next request.
const keptFrame = 64 << 10

func (p *pipe) sendBatch(s *stream, statements []*Bound) (err error) {
	frame := be.AppendUint16(append(beginFrame(s.frame[:0], opBatch), byte(gocql.UnloggedBatch)), uint16(len(statements)))
	var id []byte
	for i, st := range statements {
		if i == 0 || st.Text != statements[i-1].Text {
			if id, err = p.prepare(s, st.Text); err != nil {
				return err
			}
		}
		frame = appendBound(frame, id, st.Values)
	}
	if frame = append(be.AppendUint16(frame, uint16(p.options.Consistency)), 0); cap(frame) <= keptFrame {
		s.frame = frame
	}
	if a := p.ask(s, frame, p.options.Timeout); a.result != resultVoid {
		return unexpected(a)
	}
	return nil
}
