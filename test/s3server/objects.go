package s3server

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/smithy-go/aws-http-auth/credentials"
	"github.com/aws/smithy-go/aws-http-auth/sigv4"
	v4 "github.com/aws/smithy-go/aws-http-auth/v4"
)

// Do sends a signed request for a location, which is s3://BUCKET/KEY or empty, and returns the body of a 2xx.
func (s *Server) Do(method, location string, query url.Values, body []byte) ([]byte, error) {
	path := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(strings.TrimPrefix(location, "s3://")))
	request, err := http.NewRequest(method, s.Endpoint()+"/"+path+"?"+query.Encode(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	return send(request, "s3", body)
}

func send(request *http.Request, service string, body []byte) ([]byte, error) {
	digest := sha256.Sum256(body)
	signer := sigv4.New(func(o *v4.SignerOptions) { o.DisableDoublePathEscape, o.AddPayloadHashHeader = true, true })
	if err := signer.SignRequest(&sigv4.SignRequestInput{
		Request: request, PayloadHash: digest[:], Service: service, Region: Region,
		Credentials: credentials.Credentials{AccessKeyID: AccessKey, SecretAccessKey: SecretKey},
	}); err != nil {
		return nil, err
	}
	request.Close = true // a connection must not outlast a crash
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s %s: %s: %s", request.Method, request.URL.Path, response.Status, answer)
	}
	return answer, err
}

// LimitedKeys returns, as NAME=VALUE, the properties of temporary keys that can do only what an IAM policy allows.
func (s *Server) LimitedKeys(t testing.TB, policy string) []string {
	t.Helper()
	form := url.Values{"Action": {"AssumeRole"}, "Version": {"2011-06-15"}, "Policy": {policy}}.Encode()
	request, err := http.NewRequest(http.MethodPost, s.Endpoint()+"/", strings.NewReader(form))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	var keys struct {
		ID     string `xml:"AssumeRoleResult>Credentials>AccessKeyId"`
		Secret string `xml:"AssumeRoleResult>Credentials>SecretAccessKey"`
		Token  string `xml:"AssumeRoleResult>Credentials>SessionToken"`
	}
	answer, err := send(request, "sts", []byte(form))
	if err == nil {
		err = xml.Unmarshal(answer, &keys)
	}
	if err != nil {
		t.Fatal(err)
	}
	return []string{"s3.access.key=" + keys.ID, "s3.secret.key=" + keys.Secret, "s3.session.token=" + keys.Token}
}

// MakeBucket makes another.
func (s *Server) MakeBucket(name string) error {
	_, err := s.Do(http.MethodPut, "s3://"+name, nil, nil)
	return err
}

// NewFolder returns s3://BUCKET/NAME, below which nothing lies yet.
func NewFolder() string { return "s3://" + Bucket + "/" + strings.ToLower(rand.Text()[:10]) }

func (s *Server) must(t testing.TB, method, location string, query url.Values, body []byte) []byte {
	t.Helper()
	answer, err := s.Do(method, location, query, body)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

// Get returns an object.
func (s *Server) Get(t testing.TB, location string) []byte {
	t.Helper()
	return s.must(t, http.MethodGet, location, nil, nil)
}

// Put makes or replaces an object.
func (s *Server) Put(t testing.TB, location string, data []byte) {
	t.Helper()
	s.must(t, http.MethodPut, location, nil, data)
}

// Delete removes an object.
func (s *Server) Delete(t testing.TB, location string) {
	t.Helper()
	s.must(t, http.MethodDelete, location, nil, nil)
}

func split(location string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(location, "s3://"), "/")
	return "s3://" + bucket, key
}

// List returns, sorted, the location of every object that starts with prefix, at any depth.
func (s *Server) List(t testing.TB, prefix string) (locations []string) {
	t.Helper()
	bucket, key := split(prefix)
	for query := (url.Values{"list-type": {"2"}, "prefix": {key}}); ; {
		var page struct {
			Keys []string `xml:"Contents>Key"`
			Next string   `xml:"NextContinuationToken"`
		}
		if err := xml.Unmarshal(s.must(t, http.MethodGet, bucket, query, nil), &page); err != nil {
			t.Fatal(err)
		}
		for _, key := range page.Keys {
			locations = append(locations, bucket+"/"+key)
		}
		if query.Set("continuation-token", page.Next); page.Next == "" {
			return locations
		}
	}
}

// Uploads returns, by their ids, the locations of the unfinished uploads that start with prefix. Of those
// from before the server's last start, MinIO finds only the ones whose whole location is the prefix.
func (s *Server) Uploads(t testing.TB, prefix string) map[string]string {
	t.Helper()
	bucket, key := split(prefix)
	found := map[string]string{}
	for _, exact := range []string{"", key} {
		var page struct {
			Upload []struct {
				Key string
				ID  string `xml:"UploadId"`
			}
		}
		if err := xml.Unmarshal(s.must(t, http.MethodGet, bucket, url.Values{"uploads": {""}, "prefix": {exact}}, nil), &page); err != nil {
			t.Fatal(err)
		}
		for _, upload := range page.Upload {
			if strings.HasPrefix(upload.Key, key) {
				found[upload.ID] = bucket + "/" + upload.Key
			}
		}
	}
	return found
}
