package client

import (
	"context"
	"errors"
	"io"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const lastCommittedHeader = "sinkhost-last-committed-epoch"

var errClosed = errors.New("the stream is closed")

// stream is what writers and coordinators have in common: requests of which some are answered, one
// at a time. A goroutine reads all the while, so that responses nobody waits for never fill the
// stream's window and stop the host.
type stream[Request, Response any] struct {
	rpc     grpc.BidiStreamingClient[Request, Response]
	cancel  context.CancelFunc
	answers chan *Response // closed when the stream has ended
	end     error          // the stream's status, to be read only after that
	closed  bool

	lastCommitted uint64
	anyCommitted  bool
}

type streamMethod[Request, Response any] func(context.Context, ...grpc.CallOption) (grpc.BidiStreamingClient[Request, Response], error)

// open starts the call. Responses for which isAnswer is false are dropped.
func (s *stream[Request, Response]) open(ctx context.Context, method streamMethod[Request, Response], isAnswer func(*Response) bool) (err error) {
	ctx, s.cancel = context.WithCancel(ctx)
	if s.rpc, err = method(ctx); err != nil {
		s.cancel()
		return err
	}
	s.answers = make(chan *Response, 1)
	go func() {
		defer close(s.answers)
		defer s.cancel()
		s.end = s.receive(isAnswer)
	}()
	return nil
}

func (s *stream[Request, Response]) receive(isAnswer func(*Response) bool) error {
	for {
		response, err := s.rpc.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case !isAnswer(response):
			continue
		}
		select {
		case s.answers <- response:
		default:
			return violation("sent a response that nothing asked for")
		}
	}
}

// violation is a breach of the protocol by the host.
type violation string

func (v violation) Error() string { return "the host " + string(v) }

func (v violation) GRPCStatus() *status.Status { return status.New(codes.Internal, v.Error()) }

// abort ends the stream because of v.
func (s *stream[Request, Response]) abort(v violation) error {
	s.cancel()
	_ = s.wait()
	s.end = v
	return v
}

// wait returns the stream's status once it has ended.
func (s *stream[Request, Response]) wait() error {
	for {
		if _, open := <-s.answers; !open {
			return s.end
		}
	}
}

// failure is wait for a stream that should have gone on.
func (s *stream[Request, Response]) failure() error {
	if s.wait() == nil {
		s.end = violation("ended the stream early")
	}
	return s.end
}

func (s *stream[Request, Response]) send(request *Request) error {
	if s.closed {
		return errClosed
	}
	err := s.rpc.Send(request)
	if errors.Is(err, io.EOF) { // which only says that the stream has ended, not why
		return s.failure()
	}
	return err
}

// call sends a request and waits for its answer.
func (s *stream[Request, Response]) call(request *Request) (*Response, error) {
	if err := s.send(request); err != nil {
		return nil, err
	}
	if answer, ok := <-s.answers; ok {
		return answer, nil
	}
	return nil, s.failure()
}

// start sends the first request. After an error the stream has ended.
func (s *stream[Request, Response]) start(request *Request, isStart func(*Response) bool) error {
	answer, err := s.call(request)
	if err != nil {
		s.cancel()
		_ = s.wait()
		return err
	}
	if !isStart(answer) {
		return s.abort("did not answer the start with a start")
	}
	header, _ := s.rpc.Header() // cannot fail: the header came before the answer
	if values := header.Get(lastCommittedHeader); len(values) > 0 {
		if s.lastCommitted, err = strconv.ParseUint(values[0], 10, 64); err != nil {
			return s.abort(violation("sent the last committed epoch " + strconv.Quote(values[0])))
		}
		s.anyCommitted = true
	}
	return nil
}

func (s *stream[Request, Response]) close() error {
	if !s.closed {
		s.closed = true
		_ = s.rpc.CloseSend() // a failure shows in the status
	}
	return s.wait()
}
