package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/aws/smithy-go/aws-http-auth/credentials"
	"github.com/aws/smithy-go/aws-http-auth/sigv4"
	v4 "github.com/aws/smithy-go/aws-http-auth/v4"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

func newSigner() *sigv4.Signer {
	return sigv4.New(func(o *v4.SignerOptions) { o.DisableDoublePathEscape, o.AddPayloadHashHeader = true, true })
}

// attempt sends a request once. The signature covers the body's hash, so the server stores no damaged bytes.
func (c *Client) attempt(ctx context.Context, r *request, keys credentials.Credentials) error {
	digest, err := sdk.Hash(nil, abi.SHA256, nil, r.body)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := c.stall + r.slack
	stalled := fmt.Errorf("the server was silent for %v", stall)
	watchdog := time.AfterFunc(stall, func() { cancel(stalled) })
	defer watchdog.Stop()
	progress := func() { watchdog.Reset(stall) }

	out := (&http.Request{Method: r.method, URL: r.url, Host: r.url.Host, Header: r.header.Clone()}).WithContext(ctx)
	out.Header.Set("Accept-Encoding", "identity") // or net/http would unpack an object that is stored as gzip
	out.Header.Set("User-Agent", "sinkhost")
	if len(r.body) > 0 {
		body := &payload{rest: r.body, progress: progress}
		defer body.Close()
		out.Body, out.ContentLength = body, int64(len(r.body))
	}
	signing := &sigv4.SignRequestInput{Request: out, PayloadHash: digest, Credentials: keys, Service: "s3", Region: c.config.region()}
	if r.sts {
		signing.Service = "sts"
	}
	if err := c.signer.SignRequest(signing); err != nil {
		return abi.Errorf(abi.Fatal, "%w", err)
	}

	response, err := c.http.Do(out)
	if err == nil {
		defer response.Body.Close()
		response.Body = watched{response.Body, progress}
		err = r.take(response)
	} else if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("%s: %w", r.url.Host, wrapper.Err)
	}
	if err != nil && errors.Is(context.Cause(ctx), stalled) {
		return stalled
	}
	return err
}

func (r *request) take(response *http.Response) error {
	if response.StatusCode/100 != 2 {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status is enough
		return refusalOf(response, text)
	}
	if r.read != nil {
		if err := r.read(response); err != nil {
			return err
		}
	}
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection can be used again
	return nil
}

// payload is a request's body. net/http may go on reading one after an early answer, when its buffer is
// in use again, so Close cuts it off.
type payload struct {
	mu       sync.Mutex
	rest     []byte
	progress func()
}

func (p *payload) Read(into []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(into, p.rest)
	p.rest = p.rest[n:]
	p.progress()
	return n, nil
}

func (p *payload) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rest = nil
	return nil
}

type watched struct {
	io.ReadCloser
	progress func()
}

func (w watched) Read(into []byte) (int, error) {
	defer w.progress()
	return w.ReadCloser.Read(into)
}
