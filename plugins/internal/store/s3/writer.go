package s3

import (
	"context"
	"errors"
	"io/fs"

	"github.com/sinkhost/sinkhost/abi"
)

const (
	// minPart is the least that S3 takes, which keeps many open writers within a guest's memory.
	minPart = 5 << 20
	// maxParts is S3's limit. Parts grow by minPart with each thousand.
	maxParts = 10_000
	// maxSize is a size that a Writer can reach.
	maxSize = 250 << 30
)

// Writer writes one object, and holds up to one part of it. After an error it can only be closed.
type Writer struct {
	ctx    context.Context
	client *Client
	object Object
	before func(context.Context) error
	buffer []byte
	upload multipart
	err    error
}

// NewWriter makes no request yet, and the writer outlasts ctx. It calls before ahead of starting a
// multipart upload, so that the caller can record where to find it after a crash.
func (c *Client) NewWriter(ctx context.Context, o Object, before func(context.Context) error) *Writer {
	return &Writer{ctx: context.WithoutCancel(ctx), client: c, object: o, before: before}
}

func (w *Writer) Write(p []byte) (n int, err error) {
	for n < len(p) && w.err == nil {
		part := minPart * (1 + len(w.upload.ETags)/1000)
		if len(w.buffer) == part {
			w.err = w.flush(w.ctx)
			continue
		}
		piece := p[n:min(len(p), n+part-len(w.buffer))]
		// A small file takes little room, and a large one leaves little garbage on its way.
		if need := len(w.buffer) + len(piece); need > cap(w.buffer) && need > minPart/8 {
			w.buffer = append(w.client.buffer(part), w.buffer...)
		}
		w.buffer, n = append(w.buffer, piece...), n+len(piece)
	}
	return n, w.err
}

func (c *Client) buffer(size int) []byte {
	select {
	case spare := <-c.spare:
		if cap(spare) >= size {
			return spare[:0]
		}
	default:
	}
	return make([]byte, 0, size)
}

func (w *Writer) flush(ctx context.Context) (err error) {
	if len(w.upload.ETags) == maxParts {
		return abi.Errorf(abi.Exhausted, "%s would have more than %d GiB", w.object, maxSize>>30)
	}
	if !w.Multipart() {
		if err := w.before(ctx); err != nil {
			return err
		}
		if w.upload.ID, err = w.client.begin(ctx, w.object); err != nil {
			return err
		}
	}
	err = w.client.addPart(ctx, w.object, &w.upload, w.buffer)
	w.buffer = w.buffer[:0]
	return err
}

// Multipart reports whether an upload has been started.
func (w *Writer) Multipart() bool { return w.upload.ID != "" }

// Publish ends the writer and makes the object, in one request if it is small.
func (w *Writer) Publish(ctx context.Context) error {
	defer w.Close()
	if w.err != nil {
		return w.err
	} else if !w.Multipart() {
		return w.client.Put(ctx, w.object, w.buffer)
	}
	if err := w.flush(ctx); err != nil {
		return err
	}
	err := w.client.complete(ctx, w.object, w.upload)
	if errors.Is(err, fs.ErrNotExist) {
		if size, sizeErr := w.client.Size(ctx, w.object); !errors.Is(sizeErr, fs.ErrNotExist) && (sizeErr != nil || size == w.upload.Size) {
			return sizeErr
		}
	}
	return err
}

// Close frees the writer's memory, and leaves any upload as it is.
func (w *Writer) Close() error {
	if cap(w.buffer) == minPart {
		select {
		case w.client.spare <- w.buffer:
		default:
		}
	}
	w.buffer, w.err = nil, fs.ErrClosed
	return nil
}
