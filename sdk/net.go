package sdk

import (
	"context"
	"net"

	"github.com/sinkhost/sinkhost/abi"
)

// Dialer opens TCP connections through the host, which resolves names, checks the grant and does
// the TLS work. Give its DialContext to a client library as the dial hook, and switch off the
// library's own TLS and name resolution. The zero value dials plain TCP.
type Dialer struct {
	// TLS, if set, starts TLS at connect. For a protocol that upgrades later, use StartTLS.
	TLS       *abi.TLS
	KeepAlive *abi.KeepAlive
}

// DialContext connects to HOST:PORT. An address that is not granted gives an abi.Denied error, one
// that cannot be reached abi.Retryable, and a failed certificate check abi.InvalidConfig. So does a read,
// if the server turns out to refuse the client's certificate.
func (d Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if network != "tcp" && network != "tcp4" && network != "tcp6" {
		return nil, abi.Errorf(abi.InvalidConfig, "cannot connect to %s: connectors have TCP only, not %s", address, network)
	}
	return dial(ctx, abi.Connect{Address: address, TLS: d.TLS, KeepAlive: d.KeepAlive})
}

// StartTLS upgrades, in place, a connection that a Dialer made. No read or write may be in
// progress. After an error the connection can only be closed.
func StartTLS(ctx context.Context, c net.Conn, options abi.TLS) error {
	own, ok := c.(*conn)
	if !ok {
		return abi.Errorf(abi.Fatal, "StartTLS needs a connection made by a Dialer, not a %T", c)
	}
	return own.startTLS(ctx, options)
}
