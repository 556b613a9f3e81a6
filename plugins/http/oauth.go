package main

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk/httpclient"
)

// tokenSource keeps a token until it expires or the endpoint refuses it.
type tokenSource struct {
	credentials clientcredentials.Config
	host        string
	client      *http.Client

	mu    sync.Mutex
	token *oauth2.Token
}

func newTokenSource(c *config, client *http.Client) (*tokenSource, error) {
	if c.TokenURL+c.ClientID+c.ClientSecret+c.Scope == "" && len(c.TokenParameters) == 0 {
		return nil, nil
	}
	u, err := parseURL(c.TokenURL)
	if err != nil {
		return nil, invalid(`property "oauth2.token_url": %w`, err)
	} else if c.ClientID == "" {
		return nil, invalid(`property "oauth2.client_id" is required with "oauth2.token_url"`)
	}
	s := &tokenSource{host: u.Host, client: client, credentials: clientcredentials.Config{
		TokenURL: c.TokenURL, ClientID: c.ClientID, ClientSecret: c.ClientSecret, Scopes: strings.Fields(c.Scope), EndpointParams: url.Values{},
	}}
	for name, value := range c.TokenParameters {
		s.credentials.EndpointParams.Set(name, value)
	}
	return s, nil
}

// get returns the value of the header Authorization.
func (s *tokenSource) get(ctx context.Context) (_ string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.token.Valid() {
		if s.token, err = s.credentials.Token(context.WithValue(ctx, oauth2.HTTPClient, s.client)); err != nil {
			return "", s.explain(err)
		}
	}
	if !isHeaderValue(s.authorization()) {
		return "", invalid("the token from %s holds a control character", s.host)
	}
	return s.authorization(), nil
}

func (s *tokenSource) authorization() string { return s.token.Type() + " " + s.token.AccessToken }

// discard forgets a token, unless another request has replaced it already.
func (s *tokenSource) discard(authorization string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token != nil && s.authorization() == authorization {
		s.token = nil
	}
}

// explain quotes only the fields of an answer that are meant for errors.
func (s *tokenSource) explain(err error) error {
	refused, answered := errors.AsType[*oauth2.RetrieveError](err)
	if _, unreached := errors.AsType[*url.Error](err); unreached {
		return unanswered("the token endpoint "+s.host, abi.Retryable, err)
	} else if !answered {
		return abi.Errorf(abi.Retryable, "the token endpoint %s gave no token: %w", s.host, err)
	}
	kind := abi.InvalidConfig
	if passing := httpclient.Kind(refused.Response.StatusCode); passing == abi.Retryable || passing == abi.OutcomeUnknown {
		kind = abi.Retryable
	}
	return refusalOf(refused.Response, kind, "the token endpoint %s answered %s: %.100q %.300q; check the properties oauth2.*",
		s.host, refused.Response.Status, refused.ErrorCode, refused.ErrorDescription)
}
