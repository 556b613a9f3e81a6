package abi

// Connect is the input of the import net_connect.
type Connect struct {
	// Address is HOST:PORT. The host resolves the name.
	Address string `json:"address"`
	// TLS, if set, starts TLS as soon as TCP is connected.
	TLS *TLS `json:"tls,omitempty"`
	// KeepAlive, if set, replaces the host's TCP keep-alive settings.
	KeepAlive *KeepAlive `json:"keep_alive,omitempty"`
}

// KeepAlive holds TCP keep-alive settings.
type KeepAlive struct {
	IdleSeconds     int `json:"idle_s"`
	IntervalSeconds int `json:"interval_s"`
	Count           int `json:"count"`
}

// Verify says how much of a server's certificate is checked.
type Verify string

// The levels of verification.
const (
	// VerifyFull checks the chain and the name. It is the default.
	VerifyFull Verify = "full"
	// VerifyCA checks the chain only.
	VerifyCA Verify = "ca"
	// VerifyNone encrypts and checks nothing.
	VerifyNone Verify = "none"
)

// TLS is the input of the import start_tls. Certificates and keys are PEM text.
type TLS struct {
	// ServerName defaults to the host part of the address.
	ServerName string `json:"server_name,omitempty"`
	Verify     Verify `json:"verify,omitempty"`
	// CA replaces the host machine's trusted roots.
	CA string `json:"ca,omitempty"`
	// Certificate and Key identify the client.
	Certificate string   `json:"certificate,omitempty"`
	Key         string   `json:"key,omitempty"`
	ALPN        []string `json:"alpn,omitempty"`
}

// Connection is the result of the import net_status.
type Connection struct {
	// Remote is the IP address and port that the name led to.
	Remote string `json:"remote"`
	// Protocol is what ALPN agreed on.
	Protocol string `json:"protocol,omitempty"`
	// Closed says that the peer has ended its side, whether or not the guest has read up to there.
	Closed bool `json:"closed,omitempty"`
}
