package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	saslplain "github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/internal/transport"
)

const (
	// maxBatch bounds one response, and one batch of records once it is decompressed.
	maxBatch    = 64 << 20
	dialTimeout = 10 * time.Second
)

// cluster is one client of the brokers. The client only carries requests: which broker is asked, and
// what is tried again, is decided in this package, since franz-go's consumer hides both failures and
// the offsets that it passes over.
type cluster struct {
	*kgo.Client
	env   *source.Env
	topic string
	// decompressor is the client's, which stops at maxBatch.
	decompressor kgo.Decompressor
}

func connect(env *source.Env) (*cluster, error) {
	p := env.Properties
	secure, login := strings.HasSuffix(p[propertyProtocol], "ssl"), strings.HasPrefix(p[propertyProtocol], "sasl")
	tls := abi.TLS{CA: p[propertyCA], Certificate: p[propertyCert], Key: p[propertyKey]}
	switch {
	case !secure && tls.CA+tls.Certificate+tls.Key != "":
		return nil, source.Bad(propertyProtocol, "it is %s, which would leave the certificates unused; set it to ssl or sasl_ssl", p[propertyProtocol])
	case !login && p[propertyUser]+p[propertyPassword] != "":
		return nil, source.Bad(propertyProtocol, "it is %s, which would leave the user and password unused; set it to sasl_ssl or sasl_plaintext", p[propertyProtocol])
	case login && (p[propertyUser] == "" || p[propertyPassword] == ""):
		return nil, source.Bad(propertyProtocol, "%s needs %s and %s", p[propertyProtocol], propertyUser, propertyPassword)
	case p[propertyIdentify] == "none" && tls.CA == "":
		return nil, source.Bad(propertyIdentify, "none needs %s, since anyone can get a certificate from a public CA", propertyCA)
	case p[propertyIdentify] == "none":
		tls.Verify = abi.VerifyCA
	case p["topic"] == "" || len(p["topic"]) > 249:
		return nil, source.Bad("topic", "a topic's name has 1 to 249 characters")
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(seeds(p[propertyServers])...), kgo.ClientID(p["properties.client.id"]), kgo.DisableClientMetrics(),
		kgo.RequestRetries(0), kgo.FetchMaxBytes(fetchBytes), kgo.BrokerMaxReadBytes(maxBatch), kgo.MaxDecompressBatchBytes(maxBatch),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			conn, err := env.Dial(ctx, address)
			if err != nil || !secure {
				return conn, err
			}
			wrapped, err := transport.Handshake(ctx, conn, address, tls)
			if err != nil {
				_ = conn.Close()
				return nil, err
			}
			return wrapped, nil
		}),
	}
	if login {
		options = append(options, kgo.SASL(mechanism(p[propertyMechanism], p[propertyUser], p[propertyPassword])))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, source.Bad(propertyServers, "%w", err)
	}
	return &cluster{client, env, p["topic"], client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)}, nil
}

// seeds also takes the LISTENER:// that Kafka's own tools allow before an address.
func seeds(list string) []string {
	addresses := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for i, address := range addresses {
		if _, rest, ok := strings.Cut(address, "://"); ok {
			addresses[i] = rest
		}
	}
	return addresses
}

func mechanism(name, user, password string) sasl.Mechanism {
	switch name {
	case "SCRAM-SHA-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	}
	return saslplain.Auth{User: user, Pass: password}.AsMechanism()
}

// explain gives the error of a request its kind and its remedy. It leaves nil as it is.
func (c *cluster) explain(err error) error {
	if err == nil {
		return nil
	}
	p := c.env.Properties
	place := fmt.Sprintf("topic %q at %s", c.topic, p[propertyServers])
	own, isOwn := errors.AsType[*abi.Error](err)
	refusal, isRefusal := errors.AsType[*kerr.Error](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case isOwn:
		return fmt.Errorf("%s: %w", place, own)
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return abi.Errorf(abi.InvalidConfig, "%s: the broker refused the login of %q with %s; check %s and %s", place, p[propertyUser], p[propertyMechanism], propertyUser, propertyPassword)
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return source.Bad(propertyMechanism, "the broker at %s does not offer %s", p[propertyServers], p[propertyMechanism])
	case errors.Is(err, kerr.IllegalSaslState) || strings.Contains(err.Error(), "tls alert"):
		return source.Bad(propertyProtocol, "the broker at %s does not speak %s on that port", p[propertyServers], p[propertyProtocol])
	case op != nil && op.Op == "remote error": // TLS 1.3 judges the client after the handshake
		return abi.Errorf(abi.InvalidConfig, "%s: the broker ended TLS: %w; check %s and %s", place, op.Err, propertyCert, propertyKey)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return abi.Errorf(abi.TargetMismatch, "%s: the user may not read it; grant it Read on the topic", place)
	case isRefusal && !refusal.Retriable && refusal != kerr.OffsetOutOfRange && refusal != kerr.UnknownServerError:
		return abi.Errorf(abi.TargetMismatch, "%s: %w", place, err)
	case hungUp:
		return abi.Errorf(abi.Retryable, "%s: the broker hung up at once; if it is running, check %s, which is %s", place, propertyProtocol, p[propertyProtocol])
	}
	return abi.Errorf(abi.Retryable, "%s: %w", place, err)
}
