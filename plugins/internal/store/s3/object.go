package s3

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

// tokenHeader tells the object that one PutNew made from all others, even from one with the same bytes.
const tokenHeader = "X-Amz-Meta-Sinkhost-Put"

// needETag keeps any web server's 200 from passing for a stored object.
func needETag(response *http.Response) error {
	if response.Header.Get("ETag") == "" {
		return unexpected("it has no ETag")
	}
	return nil
}

// Put makes or replaces an object.
func (c *Client) Put(ctx context.Context, o Object, data []byte) error {
	r := c.request("writing", http.MethodPut, o, nil)
	r.body, r.read = data, needETag
	return c.do(ctx, r)
}

// PutNew fails with fs.ErrExist if someone else has made the object, provided that the server honours
// If-None-Match. After any error but of the kind abi.OutcomeUnknown, this call has made nothing.
func (c *Client) PutNew(ctx context.Context, o Object, data []byte) error {
	r, token := c.request("writing", http.MethodPut, o, nil), rand.Text()
	r.body, r.read = data, needETag
	r.header.Set("If-None-Match", "*")
	r.header.Set(tokenHeader, token)
	err := c.do(ctx, r)
	if hasStatus(err, http.StatusPreconditionFailed) {
		// What is in the way may be from an earlier attempt, ours or a proxy's.
		_, header, lookErr := c.stat(ctx, o)
		switch {
		case lookErr == nil && header.Get(tokenHeader) == token:
			return nil
		case lookErr == nil || errors.Is(lookErr, fs.ErrNotExist) && !r.uncertain:
			return &fs.PathError{Op: "create", Path: o.String(), Err: fs.ErrExist}
		}
		return abi.Errorf(abi.OutcomeUnknown, "cannot tell who made %s: %s", o, lookErr.Error())
	}
	if err != nil && r.uncertain {
		return abi.Errorf(abi.OutcomeUnknown, "%w", err)
	}
	return err
}

// Copy makes or replaces an object with the bytes of another, of that size, which may be up to 5 GB. They
// stay on the server, which may be silent until it is done.
func (c *Client) Copy(ctx context.Context, from, to Object, size int64) error {
	const slowest = 8 << 20 // bytes a second
	r := c.request("copying "+from.String()+" to", http.MethodPut, to, nil)
	r.header.Set("X-Amz-Copy-Source", escapePath("/"+from.Bucket+"/"+from.Key))
	r.read, r.slack = decode("CopyObjectResult", &struct{}{}), time.Duration(size/slowest)*time.Second
	return c.do(ctx, r)
}

// Get returns a whole object.
func (c *Client) Get(ctx context.Context, o Object) ([]byte, error) {
	var data bytes.Buffer
	r := c.request("reading", http.MethodGet, o, nil)
	r.read = func(response *http.Response) error {
		data.Reset()
		data.Grow(int(min(max(response.ContentLength, 0), 64<<20)) + bytes.MinRead)
		_, err := data.ReadFrom(response.Body)
		return err
	}
	if err := c.do(ctx, r); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// ReadFull fills p with bytes that the object must have.
func (c *Client) ReadFull(ctx context.Context, o Object, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	r, span := c.request("reading", http.MethodGet, o, nil), fmt.Sprintf("%d-%d", offset, offset+int64(len(p))-1)
	r.header.Set("Range", "bytes="+span)
	r.read = func(response *http.Response) error {
		got := response.Header.Get("Content-Range")
		if whole := got == "" && offset == 0 && response.ContentLength == int64(len(p)); !whole && !strings.HasPrefix(got, "bytes "+span+"/") {
			return abi.Errorf(abi.TargetMismatch, "asked for the bytes %s and got %.60q", span, got)
		}
		if _, err := io.ReadFull(response.Body, p); err != nil {
			return fmt.Errorf("the answer was cut short: %s", err.Error()) // io.EOF must not pass for the object's end
		}
		return nil
	}
	return c.do(ctx, r)
}

// Size returns that of an object.
func (c *Client) Size(ctx context.Context, o Object) (int64, error) {
	size, _, err := c.stat(ctx, o)
	return size, err
}

// stat asks for one byte, since the answer to HEAD does not say why it failed. An empty object has none.
func (c *Client) stat(ctx context.Context, o Object) (size int64, header http.Header, err error) {
	r := c.request("looking for", http.MethodGet, o, nil)
	r.header.Set("Range", "bytes=0-0")
	r.read = func(response *http.Response) (err error) {
		size, header = response.ContentLength, response.Header
		if _, total, ranged := strings.Cut(header.Get("Content-Range"), "/"); ranged {
			size, err = strconv.ParseInt(total, 10, 64)
		}
		if err != nil || size < 0 {
			return unexpected("it has no size")
		}
		return nil
	}
	if err = c.do(ctx, r); hasStatus(err, http.StatusRequestedRangeNotSatisfiable) {
		r.method, r.header = http.MethodHead, http.Header{}
		if err = c.do(ctx, r); hasStatus(err, http.StatusNotFound) {
			err = &fs.PathError{Op: "stat", Path: o.String(), Err: fs.ErrNotExist}
		}
	}
	return size, header, err
}

// Delete removes an object if it is there.
func (c *Client) Delete(ctx context.Context, o Object) error {
	if err := c.do(ctx, c.request("removing", http.MethodDelete, o, nil)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Entry is an object in a listing, or with a final slash a folder.
type Entry struct {
	Key  string
	Size int64
}

// List returns what starts with the prefix and has no further slash inside.
func (c *Client) List(ctx context.Context, prefix Object) (entries []Entry, err error) {
	// XML cannot carry every character of a key, so they are asked for escaped.
	query := url.Values{"list-type": {"2"}, "prefix": {prefix.Key}, "delimiter": {"/"}, "encoding-type": {"url"}}
	for {
		var page struct {
			Contents                            []Entry
			Folders                             []string `xml:"CommonPrefixes>Prefix"`
			IsTruncated                         bool
			NextContinuationToken, EncodingType string
		}
		r := c.request("listing", http.MethodGet, Object{Bucket: prefix.Bucket}, query)
		r.doing, r.read = r.doing+prefix.Key, decode("ListBucketResult", &page)
		if err := c.do(ctx, r); err != nil {
			return nil, err
		}
		for _, folder := range page.Folders {
			page.Contents = append(page.Contents, Entry{Key: folder})
		}
		for _, e := range page.Contents {
			if e.Key = unescape(e.Key, page.EncodingType); !strings.HasPrefix(e.Key, prefix.Key) {
				return nil, unexpected("the listing of %s has the key %.200q", prefix, e.Key)
			}
			entries = append(entries, e)
		}
		if !page.IsTruncated {
			return entries, nil
		} else if page.NextContinuationToken == "" || page.NextContinuationToken == query.Get("continuation-token") {
			return nil, unexpected("the listing of %s does not say where it goes on", prefix)
		}
		query.Set("continuation-token", page.NextContinuationToken)
	}
}

func unescape(key, encoding string) string {
	if plain, err := url.QueryUnescape(key); encoding == "url" && err == nil {
		return plain
	}
	return key
}
