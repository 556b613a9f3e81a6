package s3

import (
	"context"
	"encoding/xml"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sinkhost/sinkhost/abi"
)

// multipart is an unfinished upload, which no listing of objects shows.
type multipart struct {
	ID    string
	ETags []string
	Size  int64
}

func (c *Client) begin(ctx context.Context, o Object) (id string, err error) {
	var begun struct {
		ID string `xml:"UploadId"`
	}
	r := c.request("starting an upload of", http.MethodPost, o, url.Values{"uploads": {""}})
	r.read = decode("InitiateMultipartUploadResult", &begun)
	if err = c.do(ctx, r); err == nil && begun.ID == "" {
		err = unexpected("it names no upload")
	}
	if err == nil && r.uncertain { // a lost answer may have named another
		err = c.abortOthers(ctx, o, begun.ID)
	}
	return begun.ID, err
}

func (c *Client) addPart(ctx context.Context, o Object, upload *multipart, data []byte) error {
	r := c.request("uploading", http.MethodPut, o, url.Values{"uploadId": {upload.ID}, "partNumber": {strconv.Itoa(len(upload.ETags) + 1)}})
	r.body, r.read = data, func(response *http.Response) error {
		upload.ETags, upload.Size = append(upload.ETags, response.Header.Get("ETag")), upload.Size+int64(len(data))
		return needETag(response)
	}
	return c.do(ctx, r)
}

// complete makes an upload an object. It fails with fs.ErrNotExist if the upload has been completed or
// aborted, which may be the work of an attempt of its own.
func (c *Client) complete(ctx context.Context, o Object, upload multipart) (err error) {
	type part struct {
		PartNumber int
		ETag       string
	}
	var document struct {
		XMLName xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ CompleteMultipartUpload"`
		Part    []part
	}
	for i, etag := range upload.ETags {
		document.Part = append(document.Part, part{i + 1, etag})
	}
	r := c.request("completing", http.MethodPost, o, url.Values{"uploadId": {upload.ID}})
	if r.body, err = xml.Marshal(document); err != nil {
		return err
	}
	r.header.Set("Content-Type", "application/xml")
	r.read = decode("CompleteMultipartUploadResult", &struct{}{})
	err = c.do(ctx, r)
	// MinIO spoils or drops an upload if the connection breaks while it completes it, so the file must be written anew.
	if r.uncertain && abi.KindOf(err) == abi.TargetMismatch {
		return abi.Errorf(abi.OutcomeUnknown, "%w", err)
	}
	return err
}

// AbortUploads drops every unfinished upload of one key.
func (c *Client) AbortUploads(ctx context.Context, o Object) error { return c.abortOthers(ctx, o, "") }

// abortOthers needs no second page: the key's own uploads come first, and those that it aborts make room.
func (c *Client) abortOthers(ctx context.Context, o Object, keep string) error {
	for aborted := map[string]bool{keep: true}; ; {
		var page struct {
			Upload []struct {
				Key string
				ID  string `xml:"UploadId"`
			}
			IsTruncated  bool
			EncodingType string
		}
		r := c.request("listing the uploads of", http.MethodGet, Object{Bucket: o.Bucket}, url.Values{"uploads": {""}, "prefix": {o.Key}, "encoding-type": {"url"}})
		r.doing, r.read = r.doing+o.Key, decode("ListMultipartUploadsResult", &page)
		if err := c.do(ctx, r); err != nil {
			return err
		}
		before := len(aborted)
		for _, upload := range page.Upload {
			if unescape(upload.Key, page.EncodingType) != o.Key || aborted[upload.ID] {
				continue
			}
			r := c.request("aborting an upload of", http.MethodDelete, o, url.Values{"uploadId": {upload.ID}})
			if err := c.do(ctx, r); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			aborted[upload.ID] = true
		}
		if !page.IsTruncated || len(aborted) == before {
			return nil
		}
	}
}
