// Package rwfake is a server that speaks as much of RisingWave's SQL, over Postgres's protocol, as
// reading one table through a subscription takes. It knows the statements by their text.
//
// It keeps the properties that make subscriptions hard to read exactly once. An epoch becomes durable
// after its timestamp, and the frontend learns of that later still. A fetch may stop inside an epoch,
// and nothing marks an epoch's end. A snapshot's epoch is not reported.
package rwfake

import (
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Server has one table, public.orders.
type Server struct {
	listener net.Listener
	sessions sync.WaitGroup

	mu    sync.Mutex
	conns map[net.Conn]bool
	hook  func(statement string) error
	// limit bounds the rows of a fetch.
	limit int
	table
}

// Start serves on a loopback port until the test ends.
func Start(t testing.TB, columns ...Column) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{listener: listener, conns: map[net.Conn]bool{}, limit: 1 << 30}
	s.table = table{columns: columns, subscriptions: map[string]*subscription{}, now: time.Now().UnixMilli()}
	s.durable, s.visible = s.now-1, s.now-1
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.locked(func() { s.conns[conn] = true })
			s.sessions.Go(func() { s.serve(conn) })
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-accepting
		s.Disconnect()
		s.sessions.Wait()
	})
	return s
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// Properties returns those of a source that reads the table.
func (s *Server) Properties() map[string]string {
	port := strconv.Itoa(s.listener.Addr().(*net.TCPAddr).Port)
	return map[string]string{"hostname": "127.0.0.1", "port": port, "username": "root", "database.name": "dev", "table.name": "orders"}
}

// Before has hook called ahead of each statement, which fails with the hook's error. It may use the server.
func (s *Server) Before(hook func(statement string) error) { s.locked(func() { s.hook = hook }) }

// LimitFetches makes every fetch stop after so many rows.
func (s *Server) LimitFetches(rows int) { s.locked(func() { s.limit = rows }) }

// Disconnect ends every session, and with it its cursor.
func (s *Server) Disconnect() {
	s.locked(func() {
		for conn := range s.conns {
			_ = conn.Close()
		}
		clear(s.conns)
	})
}

// result is a statement's answer. A value is a string or nil.
type result struct {
	columns []string
	rows    [][]any
}

func (s *Server) serve(conn net.Conn) {
	defer conn.Close()
	backend := pgproto3.NewBackend(conn, conn)
	for {
		message, err := backend.ReceiveStartupMessage()
		if _, ok := message.(*pgproto3.StartupMessage); ok {
			break
		} else if _, ok := message.(*pgproto3.SSLRequest); !ok || err != nil {
			return
		}
		_, _ = conn.Write([]byte("N"))
	}
	backend.Send(&pgproto3.AuthenticationOk{})
	session := &session{Server: s}
	for {
		backend.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
		if backend.Flush() != nil {
			return
		}
		message, _ := backend.Receive()
		query, ok := message.(*pgproto3.Query)
		if !ok {
			return
		}
		if answer, err := session.run(query.String); err != nil {
			backend.Send(&pgproto3.ErrorResponse{Severity: "ERROR", Code: "XX000", Message: "Failed to run the query\n\nCaused by:\n  " + err.Error()})
		} else {
			send(backend, answer)
		}
	}
}

func send(backend *pgproto3.Backend, answer result) {
	var description pgproto3.RowDescription
	for _, name := range answer.columns {
		description.Fields = append(description.Fields, pgproto3.FieldDescription{Name: []byte(name), DataTypeOID: 1043})
	}
	if len(answer.columns) > 0 {
		backend.Send(&description)
	}
	for _, row := range answer.rows {
		values := make([][]byte, len(row))
		for i, value := range row {
			if text, ok := value.(string); ok {
				values[i] = []byte(text)
			}
		}
		backend.Send(&pgproto3.DataRow{Values: values})
	}
	backend.Send(&pgproto3.CommandComplete{CommandTag: []byte("OK")})
}
