package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/s3server"
	"github.com/sinkhost/sinkhost/test/suite"
)

var (
	must   = rig.Must
	shared = daemon.Shared[*s3server.Server]{Launch: s3server.Launch}
)

func TestMain(m *testing.M) { os.Exit(shared.Main(m.Run)) }

func connect(t *testing.T, endpoint string, changes ...func(*Config)) *Client {
	config := Config{Endpoint: endpoint, Region: s3server.Region, AccessKey: s3server.AccessKey, SecretKey: s3server.SecretKey}
	for _, change := range changes {
		change(&config)
	}
	c, err := New(config)
	must(t, err)
	c.backoff.Next = time.Millisecond
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func newObject() Object {
	return Object{s3server.Bucket, strings.TrimPrefix(s3server.NewFolder(), "s3://"+s3server.Bucket+"/") + "/x"}
}

type fault = func(w http.ResponseWriter, r *http.Request, server http.Handler)

// faulty gives the first requests that start so, as in "POST uploads", one fault each. All must fire.
func faulty(t *testing.T, start string, faults ...fault) *Client {
	var seen atomic.Int64
	t.Cleanup(func() {
		if seen.Load() < int64(len(faults)) {
			t.Errorf("%d of %d faults fired", seen.Load(), len(faults))
		}
	})
	return connect(t, shared.Get(t).Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasPrefix(r.Method+" "+r.URL.RawQuery, start) {
			if n := int(seen.Add(1)); n <= len(faults) {
				faults[n-1](w, r, server)
				return
			}
		}
		server.ServeHTTP(w, r)
	}))
}

func loseAnswer(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func loseRequest(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func cutAnswer(w http.ResponseWriter, r *http.Request, server http.Handler) {
	answer := httptest.NewRecorder()
	server.ServeHTTP(answer, r)
	for name, values := range answer.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes()[:answer.Body.Len()/2])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func answer(status int, body string) fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func refuse(status int, code string) fault {
	return answer(status, "<?xml version=\"1.0\"?>\n  <Error><Code>"+code+"</Code><Message>injected</Message></Error>")
}

func damage(w http.ResponseWriter, r *http.Request, server http.Handler) {
	body, _ := io.ReadAll(r.Body)
	body[len(body)/2]++
	r.Body = io.NopCloser(bytes.NewReader(body))
	server.ServeHTTP(w, r)
}

func TestPutNewKnowsItsOwnObject(t *testing.T) {
	server := shared.Get(t)
	for name, faults := range map[string][]fault{
		"lost answer": {loseAnswer}, "lost request": {loseRequest}, "conflict": {refuse(409, "ConditionalRequestConflict")},
		"repeated on the way": {func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			body, _ := io.ReadAll(r.Body)
			for _, w := range []http.ResponseWriter{httptest.NewRecorder(), w} {
				r.Body = io.NopCloser(bytes.NewReader(body))
				server.ServeHTTP(w, r)
			}
		}},
	} {
		for _, data := range []string{"", "same"} {
			ours, theirs := newObject(), newObject()
			if err := faulty(t, "PUT", faults...).PutNew(t.Context(), ours, []byte(data)); err != nil || string(server.Get(t, ours.String())) != data {
				t.Errorf("%s: %v", name, err)
			}
			must(t, connect(t, server.Endpoint()).PutNew(t.Context(), theirs, []byte(data)))
			if err := faulty(t, "PUT", faults...).PutNew(t.Context(), theirs, []byte(data)); !errors.Is(err, fs.ErrExist) {
				t.Errorf("%s: another's object gives %v", name, err)
			}
		}
	}
}

func TestPutNewSaysWhenItCannotKnow(t *testing.T) {
	busy, denied := refuse(429, "TooManyRequests"), refuse(403, "AccessDenied")
	put := func(faults ...fault) error {
		return faulty(t, "", faults...).PutNew(t.Context(), newObject(), []byte("x"))
	}
	suite.WantError(t, put(busy, busy, busy, busy, busy, busy), abi.Retryable, "TooManyRequests")
	suite.WantError(t, put(loseAnswer, busy, busy, busy, busy, busy), abi.OutcomeUnknown)
	suite.WantError(t, put(denied), abi.TargetMismatch, "AccessDenied")
	suite.WantError(t, put(loseAnswer, denied), abi.OutcomeUnknown, "AccessDenied")
	err := put(loseAnswer, refuse(412, "PreconditionFailed"), refuse(404, "NoSuchKey"))
	if suite.WantError(t, err, abi.OutcomeUnknown); errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		t.Errorf("%v passes for an answer", err)
	}
}

func upload(t *testing.T, c *Client, o Object, data []byte) error {
	w := c.NewWriter(t.Context(), o, func(context.Context) error { return nil })
	if _, err := w.Write(data); err != nil {
		return err
	}
	if cap(w.buffer) > minPart {
		t.Errorf("the writer holds %d bytes", cap(w.buffer))
	}
	return w.Publish(t.Context())
}

func TestAnUploadOutlastsFaultsAtEachStep(t *testing.T) {
	server, data := shared.Get(t), bytes.Repeat([]byte("0123456"), 1<<20)
	for _, step := range []struct {
		start  string
		faults []fault
	}{
		{"POST uploads", []fault{loseAnswer, cutAnswer, refuse(503, "SlowDown")}},
		{"PUT partNumber", []fault{loseAnswer, damage, loseRequest, refuse(400, "RequestTimeout")}},
		{"POST uploadId", []fault{refuse(200, "InternalError"), answer(200, "  "), answer(502, "<html>"), loseAnswer}},
	} {
		o := newObject()
		must(t, upload(t, faulty(t, step.start, step.faults...), o, data))
		if left := server.Uploads(t, o.String()); !bytes.Equal(server.Get(t, o.String()), data) || len(left) > 0 {
			t.Errorf("after faults of %s the object differs, or these are left: %v", step.start, left)
		}
	}
	suite.WantError(t, upload(t, faulty(t, "POST uploadId", refuse(200, "InvalidPart")), newObject(), data), abi.TargetMismatch, "InvalidPart")
	suite.WantError(t, upload(t, faulty(t, "POST uploadId", refuse(404, "NoSuchUpload")), newObject(), data), abi.TargetMismatch, "NoSuchUpload")
	suite.WantError(t, upload(t, faulty(t, "POST uploadId", loseRequest, refuse(400, "InvalidPart")), newObject(), data), abi.OutcomeUnknown, "InvalidPart")
}

func TestAnAnswerCutShortIsAskedForAgain(t *testing.T) {
	o, part := newObject(), make([]byte, 4)
	shared.Get(t).Put(t, o.String(), []byte("0123456789"))
	data, err := faulty(t, "GET", cutAnswer).Get(t.Context(), o)
	must(t, errors.Join(err, faulty(t, "GET", cutAnswer).ReadFull(t.Context(), o, part, 3)))
	if string(data) != "0123456789" || string(part) != "3456" {
		t.Errorf("got %q and %q", data, part)
	}
	suite.WantError(t, faulty(t, "GET", answer(200, "0123456789")).ReadFull(t.Context(), o, part, 3), abi.TargetMismatch, "bytes 3-6")
}

func TestASilentServerIsGivenUp(t *testing.T) {
	c := connect(t, shared.Get(t).Proxy(t, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }))
	c.stall = 10 * time.Millisecond
	_, err := c.Get(t.Context(), newObject())
	suite.WantError(t, err, abi.Retryable, "silent")
	suite.WantError(t, c.Delete(t.Context(), newObject()), abi.OutcomeUnknown, "silent")
}

func TestAListingHasEveryPage(t *testing.T) {
	c, folder, numbers := connect(t, shared.Get(t).Endpoint()), newObject(), make([]int, 1010)
	for i := range numbers {
		numbers[i] = i
	}
	must(t, Each(numbers, func(n int) error {
		return c.Put(t.Context(), Object{folder.Bucket, fmt.Sprintf("%s +%04d", folder.Key, n)}, nil)
	}))
	entries, err := c.List(t.Context(), folder)
	if must(t, err); len(entries) != len(numbers) {
		t.Fatalf("%d entries", len(entries))
	}
	for n, e := range entries {
		if e.Key != fmt.Sprintf("%s +%04d", folder.Key, n) {
			t.Fatalf("entry %d is %q", n, e.Key)
		}
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	server := shared.Get(t)
	for words, change := range map[string]func(*Config){
		"check the access key":                func(c *Config) { c.AccessKey = "nobody" },
		"check the secret key":                func(c *Config) { c.SecretKey = "wrong" },
		"check the session token":             func(c *Config) { c.SessionToken = "wrong" },
		"set s3.region to " + s3server.Region: func(c *Config) { c.Region = "" },
		"certificate":                         func(c *Config) { c.Endpoint, c.TLS.CA = server.TLSAddress, certs.NewCA().PEM },
		"whether it wants https":              func(c *Config) { c.Endpoint = "http://" + server.TLSAddress },
	} {
		c := connect(t, server.Endpoint(), change)
		_, err := c.Size(t.Context(), newObject())
		suite.WantError(t, err, abi.InvalidConfig, words)
	}
	_, err := connect(t, server.Endpoint(), func(c *Config) { c.Role, c.SecretKey = "r", "wrong" }).Get(t.Context(), newObject())
	suite.WantError(t, err, abi.TargetMismatch, "assuming the role r", "signature")
	c, nowhere := connect(t, server.Endpoint()), Object{"missing", "x"}
	_, sizeErr := c.Size(t.Context(), nowhere)
	_, listErr := c.List(t.Context(), nowhere)
	for _, err := range []error{sizeErr, listErr, c.Put(t.Context(), nowhere, nil), c.Delete(t.Context(), nowhere)} {
		if suite.WantError(t, err, abi.TargetMismatch, "s3://missing/x", "NoSuchBucket"); errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v passes for a missing file", err)
		}
	}
	suite.WantError(t, faulty(t, "", answer(200, "welcome")).Put(t.Context(), newObject(), nil), abi.TargetMismatch, "not that of an S3 server")
}

func TestARoleIsAssumedAndRenewed(t *testing.T) {
	var assumed atomic.Int64
	c := connect(t, shared.Get(t).Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path == "/" {
			assumed.Add(1)
		} else if strings.Contains(r.Header.Get("Authorization"), s3server.AccessKey) {
			t.Error("a request is signed with the user's own keys")
		}
		server.ServeHTTP(w, r)
	}), func(c *Config) { c.Role = "arn:aws:iam::123456789012:role/lake" })
	for _, want := range []int64{1, 2} {
		must(t, errors.Join(c.Put(t.Context(), newObject(), nil), c.Put(t.Context(), newObject(), nil)))
		if c.renewAt = c.renewAt.Add(-roleLife); assumed.Load() != want {
			t.Fatalf("assumed %d times, want %d", assumed.Load(), want)
		}
	}
}

// TestURLs makes no request.
func TestURLs(t *testing.T) {
	for _, c := range []struct {
		config       Config
		bucket, want string
	}{
		{Config{}, "b", "https://b.s3.us-east-1.amazonaws.com/a%20%2B/%25 https://sts.us-east-1.amazonaws.com"},
		{Config{Region: "cn-north-1"}, "b.c", "https://s3.cn-north-1.amazonaws.com.cn/b.c/a%20%2B/%25 https://sts.cn-north-1.amazonaws.com.cn"},
		{Config{Endpoint: "s3.eu-west-1.amazonaws.com", Region: "eu-west-1"}, "b", "https://s3.eu-west-1.amazonaws.com/b/a%20%2B/%25 https://sts.eu-west-1.amazonaws.com"},
		{Config{Endpoint: "store.test:443/"}, "b", "https://store.test/b/a%20%2B/%25 https://store.test"},
		{Config{Endpoint: "http://store.test:9000", PathStyle: new(false), STSEndpoint: "sts.test"}, "b", "http://b.store.test:9000/a%20%2B/%25 https://sts.test"},
		{Config{Endpoint: "http://[::1]:9000", PathStyle: new(false)}, "b", "http://[::1]:9000/b/a%20%2B/%25 http://[::1]:9000"},
	} {
		c.config.AccessKey, c.config.SecretKey = "a", "s"
		client, err := New(c.config)
		must(t, err)
		if got := fmt.Sprint(client.url(Object{c.bucket, "a +/%"}, nil), client.sts); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
	for words, config := range map[string]Config{
		"s3.endpoint": {Endpoint: "ftp://store.test"}, "without a user": {Endpoint: "https://u:p@store.test"}, "s3.region": {Region: "x.test/"},
		"control character": {SessionToken: "a\r\nb"},
	} {
		config.AccessKey, config.SecretKey = "a", "s"
		_, err := New(config)
		suite.WantError(t, err, abi.InvalidConfig, words)
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add([]byte("<Error><Code>NoSuchKey</Code></Error>"))
	f.Add([]byte("<?xml version='1.0'?> <Done><Key>a</Key></Done>"))
	f.Add([]byte("<Done><Key>a</Key>"))
	f.Fuzz(func(t *testing.T, body []byte) {
		var page struct{ Key string }
		err := decode("Done", &page)(&http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))})
		if err == nil && bytes.Count(body, []byte("Done")) < 2 && !bytes.Contains(body, []byte("/>")) {
			t.Errorf("%q passes for a whole answer", body)
		}
	})
}
