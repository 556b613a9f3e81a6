package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
	"github.com/sinkhost/sinkhost/sdk/httpclient"
)

// tls returns nil without the property.
func (p *probe) tls() (options *abi.TLS) {
	_ = json.Unmarshal([]byte(p.TLS), &options)
	return options
}

func (p *probe) dial(ctx context.Context) (net.Conn, error) {
	return sdk.Dialer{TLS: p.tls()}.DialContext(ctx, "tcp", p.Address)
}

// bounce sends size bytes while it reads, half-closes, and expects the same bytes back.
func bounce(conn net.Conn, size int) error {
	defer conn.Close()
	sent := make([]byte, size)
	for i := 0; i < size; i += 97 {
		sent[i] = byte(i / 97)
	}
	var writer sync.WaitGroup
	var writeErr error
	writer.Go(func() {
		if _, writeErr = conn.Write(sent); writeErr == nil {
			writeErr = conn.(interface{ CloseWrite() error }).CloseWrite()
		}
	})
	got, err := io.ReadAll(conn)
	writer.Wait()
	if err = errors.Join(err, writeErr); err == nil && !bytes.Equal(got, sent) {
		err = fmt.Errorf("sent %d bytes and got %d others", size, len(got))
	}
	return err
}

func (p *probe) echo(ctx context.Context) (string, error) {
	conn, err := p.dial(ctx)
	if err != nil {
		return "", err
	}
	return conn.RemoteAddr().String(), bounce(conn, p.Count)
}

// listen sends Text and reads to the end.
func (p *probe) listen(ctx context.Context) (string, error) {
	conn, err := p.dial(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, p.Text); err != nil {
		return "", err
	}
	got, err := io.ReadAll(conn)
	return string(got), err
}

// deadline lets a read time out, and then uses the connection again.
func (p *probe) deadline(ctx context.Context) (string, error) {
	conn, err := p.dial(ctx)
	if err != nil {
		return "", err
	}
	_ = conn.SetReadDeadline(time.Now().Add(20 * time.Millisecond))
	_, err = conn.Read(make([]byte, 1))
	_ = conn.SetReadDeadline(time.Time{})
	return fmt.Sprint(errors.Is(err, os.ErrDeadlineExceeded)), bounce(conn, 100)
}

// cancel gives up on Count dials.
func (p *probe) cancel(ctx context.Context) (string, error) {
	for range p.Count {
		brief, cancel := context.WithTimeout(ctx, 2*time.Millisecond)
		_, err := p.dial(brief)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			return "", fmt.Errorf("the dial did not time out: %w", err)
		}
	}
	return "gave up", nil
}

// churn makes Count connections in each of four goroutines, one after another.
func (p *probe) churn(ctx context.Context) (string, error) {
	var dialers sync.WaitGroup
	errs := make([]error, 4)
	for i := range errs {
		dialers.Go(func() {
			for n := 0; n < p.Count && errs[i] == nil; n++ {
				var conn net.Conn
				if conn, errs[i] = p.dial(ctx); errs[i] == nil {
					errs[i] = bounce(conn, 10)
				}
			}
		})
	}
	dialers.Wait()
	return "done", errors.Join(errs...)
}

var crowded []net.Conn

// crowd dials without closing until that fails.
func (p *probe) crowd(ctx context.Context) (string, error) {
	for {
		conn, err := p.dial(ctx)
		if err != nil {
			return "", err
		}
		crowded = append(crowded, conn)
	}
}

// upgrade says "S", waits for one byte, and starts TLS.
func (p *probe) upgrade(ctx context.Context) (string, error) {
	conn, err := sdk.Dialer{}.DialContext(ctx, "tcp", p.Address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	answer := make([]byte, 1)
	if err := errors.Join(errorOf(io.WriteString(conn, "S")), errorOf(conn.Read(answer))); err != nil {
		return "", err
	}
	if err := sdk.StartTLS(ctx, conn, *p.tls()); err != nil {
		return "", err
	}
	if sdk.StartTLS(ctx, conn, *p.tls()) == nil {
		return "", errors.New("TLS started twice")
	}
	return conn.RemoteAddr().String(), bounce(conn, p.Count)
}

var client *http.Client

// post sends Text to the URL in Address, with one client for all calls.
func (p *probe) post(context.Context) (string, error) {
	if client == nil {
		var options abi.TLS
		if given := p.tls(); given != nil {
			options = *given
		}
		client = httpclient.New(options)
	}
	response, err := client.Post(p.Address, "text/plain", strings.NewReader(p.Text))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, body), err
}
