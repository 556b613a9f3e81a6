package s3

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/retry"
	"github.com/sinkhost/sinkhost/sdk/httpclient"
)

// refusal is a server's error.
type refusal struct {
	status                int
	code, message, region string
	wait                  time.Duration
}

func refusalOf(response *http.Response, body []byte) *refusal {
	type fields struct{ Code, Message, Region string }
	var document struct {
		fields
		Error fields // where STS has them
	}
	if xml.Unmarshal(body, &document) != nil {
		document.Message = strings.TrimSpace(string(body))
	}
	f := cmp.Or(document.Error, document.fields)
	return &refusal{
		status: response.StatusCode, code: f.Code, message: f.Message, region: cmp.Or(f.Region, response.Header.Get("X-Amz-Bucket-Region")),
		wait: retry.After(response.Header.Get("Retry-After"), response.Header.Get("Date")),
	}
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("%.60s: %.300s", cmp.Or(r.code, fmt.Sprint("status ", r.status)), cmp.Or(r.message, http.StatusText(r.status)))
	if remedy := r.remedy(); remedy != "" {
		return strings.TrimSuffix(text, ".") + "; " + remedy
	}
	return text
}

// remedy is empty unless the sink's properties are at fault.
func (r *refusal) remedy() string {
	switch r.code {
	case "InvalidAccessKeyId", "InvalidClientTokenId":
		return "check the access key"
	case "SignatureDoesNotMatch":
		return "check the secret key"
	case "InvalidToken", "InvalidTokenId", "ExpiredToken", "TokenRefreshRequired":
		return "check the session token"
	case "AuthorizationHeaderMalformed", "PermanentRedirect", "IllegalLocationConstraintException", "InvalidRegion":
		if r.region != "" {
			return fmt.Sprintf("set s3.region to %.40s, and any endpoint to match", r.region)
		}
		return "check the region and the endpoint"
	case "":
		if r.status < http.StatusInternalServerError && httpclient.Kind(r.status) != abi.Retryable && r.status != http.StatusPreconditionFailed {
			return "check that the endpoint is that of an S3 server, and whether it wants https"
		}
	}
	return ""
}

func (r *refusal) kind() abi.ErrorKind {
	switch r.code {
	case "ConditionalRequestConflict", "OperationAborted", "RequestTimeout", "IncompleteBody", "XAmzContentSHA256Mismatch", "Throttling",
		"TemporaryRedirect", "XMinioStorageFull":
		return abi.Retryable
	case "InternalError", "ServiceUnavailable", "SlowDown":
		return abi.OutcomeUnknown
	}
	switch {
	case r.remedy() != "":
		return abi.InvalidConfig
	case r.status == http.StatusServiceUnavailable: // a gateway may have passed the request on
		return abi.OutcomeUnknown
	case httpclient.Kind(r.status) == abi.BadData: // no row is at fault
		return abi.TargetMismatch
	}
	return httpclient.Kind(r.status)
}

// Is keeps a missing bucket from passing for a missing file.
func (r *refusal) Is(target error) bool {
	return target == fs.ErrNotExist && (r.code == "NoSuchKey" || r.code == "NoSuchUpload")
}

func hasStatus(err error, status int) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.status == status
}

// reader takes an answer of 2xx. Its error is a passing one unless it is a *refusal or has a kind.
type reader func(*http.Response) error

// decode returns a reader of the XML document with this root. An error may come in its place, since a
// slow operation sends its status before it has an outcome.
func decode[T any](root string, into *T) reader {
	return func(response *http.Response) error {
		body, err := io.ReadAll(io.LimitReader(response.Body, 32<<20))
		if err != nil {
			return err
		}
		for decoder := xml.NewDecoder(bytes.NewReader(body)); ; {
			token, err := decoder.Token()
			if err != nil {
				return fmt.Errorf("the answer has no %s: %.100q", root, bytes.TrimSpace(body))
			}
			switch start, ok := token.(xml.StartElement); {
			case !ok:
			case start.Name.Local == "Error":
				return refusalOf(response, body)
			case start.Name.Local != root:
				return unexpected("it has %.40q in place of %s", start.Name.Local, root)
			default:
				*into = *new(T) // an earlier attempt may have filled a part
				return decoder.DecodeElement(into, &start)
			}
		}
	}
}
