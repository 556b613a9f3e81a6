package client

import (
	"context"

	"google.golang.org/grpc"
)

// WithToken is an option of Dial that sends a tenant's token with every call. On a connection without
// TLS the token travels as plain text.
func WithToken(token string) grpc.DialOption { return grpc.WithPerRPCCredentials(bearer(token)) }

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
