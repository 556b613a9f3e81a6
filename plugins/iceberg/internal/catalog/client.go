package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
	"github.com/sinkhost/sinkhost/sdk/httpclient"
)

// Server says how to reach a REST catalog. It is embedded in the connector's config.
type Server struct {
	URI        string        `prop:"catalog.uri"`
	Warehouse  string        `prop:"catalog.warehouse"`
	Token      string        `prop:"catalog.token"`
	Credential string        `prop:"catalog.credential"`
	TokenURI   string        `prop:"catalog.oauth2_server_uri"`
	Scope      string        `prop:"catalog.scope"`
	Timeout    time.Duration `prop:"catalog.timeout"`
	Security   abi.TLS
}

const (
	largestAnswer = 128 << 20
	// statusTokenExpired is the protocol's own.
	statusTokenExpired = 419
)

type client struct {
	http      *http.Client
	uri, host string
	// login is nil if the token is the user's.
	login *clientcredentials.Config
	token *oauth2.Token
}

func parseURL(property, text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "property %q must be an http:// or https:// URL without a user", property)
	}
	return u, nil
}

func newClient(s Server) (*client, error) {
	u, err := parseURL("catalog.uri", s.URI)
	switch {
	case err != nil:
		return nil, err
	case strings.ContainsAny(s.URI, "?#"):
		return nil, abi.Errorf(abi.InvalidConfig, `property "catalog.uri" cannot have a query or a fragment`)
	case s.Token != "" && s.Credential != "":
		return nil, abi.Errorf(abi.InvalidConfig, `give "catalog.token" or "catalog.credential", not both`)
	}
	c := &client{http: httpclient.New(s.Security), uri: strings.TrimRight(s.URI, "/"), host: u.Host, token: &oauth2.Token{AccessToken: s.Token}}
	c.http.Timeout = s.Timeout
	if s.Credential == "" {
		return c, nil
	}
	c.login = &clientcredentials.Config{TokenURL: cmp.Or(s.TokenURI, c.uri+"/v1/oauth/tokens"), Scopes: strings.Fields(s.Scope), AuthStyle: oauth2.AuthStyleInParams}
	if id, secret, both := strings.Cut(s.Credential, ":"); both {
		c.login.ClientID, c.login.ClientSecret = id, secret
	} else {
		c.login.ClientSecret = s.Credential
	}
	_, err = parseURL("catalog.oauth2_server_uri", c.login.TokenURL)
	return c, err
}

func (c *client) Close() { c.http.CloseIdleConnections() }

// refusal is an answer other than 2xx.
type refusal struct {
	status int
	error
}

func (r *refusal) Unwrap() error { return r.error }

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

// call returns the body of a 2xx answer. It gets a new token once if the server no longer takes the old one.
func (c *client) call(ctx context.Context, method, address string, body any) ([]byte, error) {
	answer, err := c.send(ctx, method, address, body)
	if status := statusOf(err); c.login != nil && (status == http.StatusUnauthorized || status == statusTokenExpired) {
		c.token = nil
		return c.send(ctx, method, address, body)
	}
	return answer, err
}

func (c *client) send(ctx context.Context, method, address string, body any) ([]byte, error) {
	if err := c.logIn(ctx); err != nil {
		return nil, err
	}
	var content io.Reader
	unanswered := abi.Retryable
	if body != nil {
		content, unanswered = bytes.NewReader(table.JSON(body)), abi.OutcomeUnknown
	}
	request, err := http.NewRequestWithContext(ctx, method, address, content)
	if err != nil {
		return nil, abi.Errorf(abi.TargetMismatch, "the configuration of the catalog %s gives no valid URL: %w", c.host, err)
	}
	request.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}, "User-Agent": {"sinkhost"}}
	if token := c.token.AccessToken; strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return nil, abi.Errorf(abi.InvalidConfig, "the token for the catalog holds a control character")
	} else if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, unreached("the catalog "+c.host, unanswered, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer+1))
	switch {
	case response.StatusCode/100 != 2:
		return nil, c.refusal(response, answer, unanswered)
	case err != nil:
		return nil, unreached("the catalog "+c.host, unanswered, err)
	case len(answer) > largestAnswer:
		return nil, abi.Errorf(abi.Exhausted, "the answer of the catalog %s is larger than 128 MiB; expire the table's snapshots", c.host)
	}
	return answer, nil
}

// unreached keeps the kind of a denial and of a refused certificate, which no retry helps with.
func unreached(whom string, kind abi.ErrorKind, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if own := abi.KindOf(err); own != abi.Fatal && own != abi.Retryable {
		kind = own
	}
	return abi.Errorf(kind, "no answer from %s: %w", whom, err)
}

// refusal takes any 5xx for a lost answer, since a gateway may give one for a commit that is made.
func (c *client) refusal(response *http.Response, answer []byte, unanswered abi.ErrorKind) error {
	var body struct {
		Error struct{ Message, Type string }
	}
	_ = json.Unmarshal(answer, &body) // a gateway's page is not quoted
	kind, advice := abi.TargetMismatch, ""
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == statusTokenExpired:
		kind, advice = abi.InvalidConfig, `; check "catalog.token" or "catalog.credential"`
	case httpclient.Kind(status) == abi.Retryable || httpclient.Kind(status) == abi.OutcomeUnknown:
		kind = unanswered
	}
	return &refusal{response.StatusCode, abi.Errorf(kind, "the catalog %s answered %s: %.100s %.1000q%s", c.host, response.Status, body.Error.Type, body.Error.Message, advice)}
}

func (c *client) logIn(ctx context.Context) (err error) {
	if c.login == nil || c.token.Valid() {
		return nil
	}
	if c.token, err = c.login.Token(context.WithValue(ctx, oauth2.HTTPClient, c.http)); err == nil {
		return nil
	}
	refused, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return unreached("the catalog's token endpoint", abi.Retryable, err)
	}
	kind := abi.InvalidConfig
	if passing := httpclient.Kind(refused.Response.StatusCode); passing == abi.Retryable || passing == abi.OutcomeUnknown {
		kind = abi.Retryable
	}
	return abi.Errorf(kind, `the catalog's token endpoint answered %s: %.100q %.300q; check "catalog.credential"`, refused.Response.Status, refused.ErrorCode, refused.ErrorDescription)
}
