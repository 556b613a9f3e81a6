// Package tlsprops reads the TLS properties that most bundled connectors have in common.
package tlsprops

import "github.com/sinkhost/sinkhost/abi"

// Config is embedded in a connector's own. Its manifest declares the three properties with the type pem.
type Config struct {
	CA          string `prop:"ssl.root.cert"`
	Certificate string `prop:"ssl.cert"`
	Key         string `prop:"ssl.key"`
}

// TLS returns settings that verify the server in full. Unless the connection is secure, which remedy
// says how to ask for, it refuses the properties: whoever gives them believes that it is.
func (c Config) TLS(secure bool, remedy string) (abi.TLS, error) {
	switch {
	case !secure && c != Config{}:
		return abi.TLS{}, abi.Errorf(abi.InvalidConfig, "a certificate or key is given, and the connection would not use TLS; %s", remedy)
	case (c.Certificate == "") != (c.Key == ""):
		return abi.TLS{}, abi.Errorf(abi.InvalidConfig, "a client certificate and its key must be given together")
	}
	return abi.TLS{CA: c.CA, Certificate: c.Certificate, Key: c.Key}, nil
}
