package natsserver

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"
)

// Ask sends a request to JetStream's API, such as STREAM.CREATE.NAME. The server must need no login and no TLS.
func (s *Server) Ask(operation, request string) error {
	_, err := s.ask(operation, request, "")
	return err
}

// Messages returns all of a stream, in order, as a consumer is sent them.
func (s *Server) Messages(stream string) ([]string, error) {
	to := "_INBOX." + rand.Text()
	config := fmt.Sprintf(`{"stream_name": %q, "config": {"deliver_subject": %q, "ack_policy": "none"}}`, stream, to)
	return s.ask("CONSUMER.CREATE."+stream, config, to)
}

// ask also returns what a consumer that the request creates delivers to a subject, until it has caught up.
func (s *Server) ask(operation, request, deliverTo string) (messages []string, err error) {
	conn, err := net.Dial("tcp", s.Address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // guards against a hang
	inbox := "_INBOX." + rand.Text()
	text := fmt.Sprintf("CONNECT {\"verbose\": false}\r\nSUB %s answer\r\n", inbox)
	if deliverTo != "" {
		text += fmt.Sprintf("SUB %s delivery\r\n", deliverTo)
	}
	if _, err := fmt.Fprintf(conn, "%sPUB $JS.API.%s %s %d\r\n%s\r\n", text, operation, inbox, len(request), request); err != nil {
		return nil, err
	}
	in := bufio.NewReader(conn)
	for expected := -1; expected < 0 || len(messages) < expected; {
		subscription, body, err := nextMessage(in)
		if err != nil {
			return nil, err
		} else if subscription == "delivery" {
			messages = append(messages, string(body))
			continue
		}
		var answer struct {
			Error     *struct{ Description string }
			Pending   int `json:"num_pending"`
			Delivered struct {
				Count int `json:"consumer_seq"`
			}
		}
		if err := json.Unmarshal(body, &answer); err != nil {
			return nil, err
		} else if answer.Error != nil {
			return nil, fmt.Errorf("%s: %s", operation, answer.Error.Description)
		}
		expected = answer.Pending + answer.Delivered.Count
	}
	return messages, nil
}

func nextMessage(in *bufio.Reader) (subscription string, body []byte, err error) {
	for {
		line, err := in.ReadString('\n')
		switch {
		case err != nil:
			return "", nil, err
		case strings.HasPrefix(line, "-ERR"):
			return "", nil, fmt.Errorf("the server says %s", line)
		case !strings.HasPrefix(line, "MSG "):
			continue
		}
		fields := strings.Fields(line)
		size, err := strconv.Atoi(fields[len(fields)-1])
		if err != nil {
			return "", nil, err
		}
		body = make([]byte, size+len("\r\n"))
		_, err = io.ReadFull(in, body)
		return fields[2], body[:size], err
	}
}
