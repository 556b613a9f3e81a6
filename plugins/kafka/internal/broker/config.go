package broker

import (
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/tlsprops"
	"github.com/sinkhost/sinkhost/sdk"
)

type config struct {
	Servers            string        `prop:"properties.bootstrap.server"`
	Topic              string        `prop:"topic"`
	Protocol           string        `prop:"properties.security.protocol"`
	Mechanism          string        `prop:"properties.sasl.mechanism"`
	User               string        `prop:"properties.sasl.username"`
	Password           string        `prop:"properties.sasl.password"`
	CA                 string        `prop:"properties.ssl.ca.location"`
	Certificate        string        `prop:"properties.ssl.certificate.location"`
	Key                string        `prop:"properties.ssl.key.location"`
	Identification     string        `prop:"properties.ssl.endpoint.identification.algorithm"`
	ClientID           string        `prop:"properties.client.id"`
	AutoCreate         bool          `prop:"properties.allow.auto.create.topics"`
	Compression        string        `prop:"properties.compression.codec"`
	BatchSize          int           `prop:"properties.batch.size"`
	Idempotent         bool          `prop:"properties.enable.idempotence"`
	MessageTimeout     time.Duration `prop:"properties.message.timeout.ms"`
	RetryInterval      time.Duration `prop:"properties.retry.interval"`
	TransactionTimeout time.Duration `prop:"properties.transaction.timeout.ms"`
	IDPrefix           string        `prop:"transactional.id.prefix"`
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func (c *config) check() error {
	login := strings.HasPrefix(c.Protocol, "sasl")
	switch {
	case !topicName.MatchString(c.Topic) || c.Topic == "." || c.Topic == "..":
		return abi.Errorf(abi.InvalidConfig, `property "topic": %.300q is not 1 to 249 of the letters a to z, digits, ".", "_" and "-"`, c.Topic)
	case len(c.seeds()) == 0:
		return abi.Errorf(abi.InvalidConfig, `property "properties.bootstrap.server" names no broker`)
	case login != (c.User != "") || login != (c.Password != ""):
		return abi.Errorf(abi.InvalidConfig, "properties.sasl.username and properties.sasl.password go together with a properties.security.protocol of sasl_ssl or sasl_plaintext")
	case c.RetryInterval < time.Millisecond || c.RetryInterval > time.Minute:
		return abi.Errorf(abi.InvalidConfig, `property "properties.retry.interval" must lie between 1ms and 1m`)
	case len(c.IDPrefix) > 200:
		return abi.Errorf(abi.InvalidConfig, `property "transactional.id.prefix" has more than 200 bytes`)
	}
	return nil
}

// listener is what Kafka's own tools allow before an address.
var listener = regexp.MustCompile(`\w+://`)

func (c *config) seeds() []string {
	return strings.FieldsFunc(listener.ReplaceAllString(c.Servers, ""), func(r rune) bool { return r == ',' || r == ' ' })
}

func (c *config) dialer() (sdk.Dialer, error) {
	secure := strings.HasSuffix(c.Protocol, "ssl")
	tls, err := tlsprops.Config{CA: c.CA, Certificate: c.Certificate, Key: c.Key}.TLS(secure, "set properties.security.protocol to ssl or sasl_ssl")
	if err != nil || !secure {
		return sdk.Dialer{}, err
	}
	if c.Identification == "none" {
		if tls.Verify = abi.VerifyCA; c.CA == "" {
			err = abi.Errorf(abi.InvalidConfig, "brokers whose names are not checked need a CA of their own in properties.ssl.ca.location")
		}
	}
	return sdk.Dialer{TLS: &tls}, err
}

func (c *config) login() kgo.Opt {
	salted := scram.Auth{User: c.User, Pass: c.Password}
	return kgo.SASL(map[string]sasl.Mechanism{
		"PLAIN":         plain.Auth{User: c.User, Pass: c.Password}.AsMechanism(),
		"SCRAM-SHA-256": salted.AsSha256Mechanism(),
		"SCRAM-SHA-512": salted.AsSha512Mechanism(),
	}[c.Mechanism])
}
