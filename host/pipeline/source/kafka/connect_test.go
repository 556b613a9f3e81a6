package kafka

import (
	"net"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/proxy"
)

func TestSecurity(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 1)
	topic.Values(0, `{"n":0}`)
	s := topic.Server
	client, ca, ssl := s.CA.Client("reader"), propertyCA+"="+s.CA.PEM, propertyProtocol+"=SSL"
	login := func(protocol, mechanism, password string, more ...string) []string {
		return append(more, propertyProtocol+"="+protocol, propertyMechanism+"="+mechanism, propertyUser+"="+kafkaserver.User, propertyPassword+"="+password)
	}
	for name, c := range map[string]struct {
		address    string
		properties []string
		kind       abi.ErrorKind
		message    string
	}{
		"client certificate": {address: "SSL://" + s.TLS, properties: []string{ssl, ca, propertyCert + "=" + client.Certificate, propertyKey + "=" + client.Key}},
		"plain":              {address: s.SASL, properties: login("sasl_plaintext", "plain", s.Password)},
		"scram 256":          {address: s.SASL, properties: login("sasl_plaintext", "SCRAM-SHA-256", s.Password)},
		"scram 512 over TLS": {address: s.SASLOverTLS, properties: login("sasl_ssl", "SCRAM-SHA-512", s.Password, ca, propertyIdentify+"=none")},

		"wrong plain password": {s.SASL, login("sasl_plaintext", "PLAIN", "wrong"), abi.InvalidConfig, `refused the login of "sinkhost" with PLAIN`},
		"wrong scram password": {s.SASL, login("sasl_plaintext", "SCRAM-SHA-256", "wrong"), abi.InvalidConfig, "refused the login"},
		"unknown CA":           {s.TLS, []string{ssl, propertyCA + "=" + certs.NewCA().PEM}, abi.InvalidConfig, "unknown authority"},
		"no certificate":       {s.TLS, []string{ssl, ca}, abi.InvalidConfig, propertyCert},
		"no TLS":               {s.TLS, nil, abi.InvalidConfig, "does not speak plaintext"},
		"no login":             {s.SASL, nil, abi.Retryable, "check " + propertyProtocol},
		"unwanted login":       {s.Address, login("sasl_plaintext", "PLAIN", s.Password), abi.InvalidConfig, "does not speak sasl_plaintext"},
		"unwanted TLS":         {s.Address, []string{ssl, ca}, abi.Retryable, "TLS with " + s.Address},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if p := readerAt(t, c.address, topic.Name, c.properties...); c.kind == "" {
				expect(t, p, `Insert {"n":0}`)
			} else {
				fails(t, p.Run(t.Context()), c.kind, c.message)
			}
		})
	}
}

// refuser returns the address of a listener that hangs up on everyone.
func refuser(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	done := make(chan struct{})
	t.Cleanup(func() {
		_ = listener.Close()
		<-done
	})
	go func() {
		defer close(done)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestMissingTopicAndBrokers(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 1)
	topic.Values(0, `{"n":0}`)
	fails(t, readerAt(t, topic.Server.Address, "missing").Run(t.Context()), abi.TargetMismatch, `topic "missing"`, "no such topic")
	expect(t, readerAt(t, refuser(t)+", "+topic.Server.Address+","+refuser(t), topic.Name), `Insert {"n":0}`)
}

func TestGrantsAndQuotas(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 1)
	topic.Values(0, numbered(0, 100)...)
	door := proxy.New(t, topic.Server.Address).Address
	for _, granted := range [][]string{nil, {door}} { // the second does not cover the address that the broker names
		p := readerAt(t, door, topic.Name)
		var err error
		p.Env.Grants, err = grant.New(grant.Config{Net: granted})
		check(t, err)
		fails(t, p.Run(t.Context()), abi.Denied, []string{door, topic.Server.Address}[len(granted)])
	}
	for kind, limit := range map[quota.Kind]int64{quota.Connections: 1, quota.Memory: 1000} {
		p, limits := reader(t, topic), quota.Ceiling()
		limits[kind] = limit
		p.Env.Account.SetLimits(limits)
		fails(t, p.Run(t.Context()), abi.Exhausted, kind.String())
	}
}

func TestPropertiesThatDoNotGoTogether(t *testing.T) {
	for blamed, given := range map[string][]string{
		"user and password unused":  {propertyPassword + "=secret"},
		"certificates unused":       {propertyCA + "=" + certs.NewCA().PEM},
		"needs " + propertyUser:     {propertyProtocol + "=sasl_ssl"},
		"needs " + propertyCA:       {propertyProtocol + "=ssl", propertyIdentify + "=none"},
		"it is required when":       {propertyMode + "=timestamp"},
		"it has no effect when":     {propertyMode + "=latest", propertyMillis + "=1"},
		`the unknown type "bignit"`: {"columns=id bignit"},
	} {
		fails(t, readerAt(t, refuser(t), "orders", given...).Run(t.Context()), abi.InvalidConfig, blamed)
	}
}
