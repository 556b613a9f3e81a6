package main

import (
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

// The headers of the Standard Webhooks specification.
const idHeader, timeHeader, signatureHeader = "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"

// signer signs a body as it is sent, which is after compression.
type signer struct {
	key []byte
	// bodyHeader is set for the scheme that signs the body alone.
	bodyHeader string
}

func (c *config) signatureHeaders() []string {
	switch {
	case c.Secret == "":
		return nil
	case c.Scheme == "body":
		return []string{c.SignatureHeader}
	}
	return []string{idHeader, timeHeader, signatureHeader}
}

func newSigner(c *config) (s *signer, err error) {
	s = &signer{key: []byte(c.Secret)}
	encoded, isEncoded := strings.CutPrefix(c.Secret, "whsec_")
	switch {
	case c.Secret == "":
		return nil, nil
	case c.Scheme == "body" && c.SignatureHeader == "":
		return nil, invalid(`property "hmac.header" is empty`)
	case c.Scheme == "body":
		s.bodyHeader = c.SignatureHeader
	case isEncoded:
		if s.key, err = base64.StdEncoding.DecodeString(encoded); err != nil || len(s.key) == 0 {
			return nil, invalid(`property "hmac.secret": what follows whsec_ is not base64`)
		}
	}
	return s, nil
}

func (s *signer) sign(header http.Header, r request, now time.Time) error {
	if s.bodyHeader != "" {
		digest, err := sdk.Hash(nil, abi.HMACSHA256, s.key, r.body)
		header.Set(s.bodyHeader, "sha256="+hex.EncodeToString(digest))
		return err
	}
	stamp := strconv.FormatInt(now.Unix(), 10)
	digest, err := sdk.Hash(nil, abi.HMACSHA256, s.key, slices.Concat([]byte(r.key+"."+stamp+"."), r.body))
	header.Set(idHeader, r.key)
	header.Set(timeHeader, stamp)
	header.Set(signatureHeader, "v1,"+base64.StdEncoding.EncodeToString(digest))
	return err
}
