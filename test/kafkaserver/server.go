// Package kafkaserver runs a throwaway Apache Kafka for tests and benchmarks: one node in KRaft mode, on
// loopback, with transactions and without automatic creation of topics. scripts/kafka.sh installs it.
//
// A test package calls Main from its TestMain, and each test calls NewTopic. Other programs call Launch.
package kafkaserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/daemon"
)

// User can log in with PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.
const User = "sinkhost"

// Server is one broker in a temporary folder. It starts again on its old ports.
type Server struct {
	daemon.Process
	// Address is the HOST:PORT of the listener that asks for nothing. TLS asks for a client certificate,
	// SASL for a password, and SASLOverTLS for a password over TLS.
	Address, TLS, SASL, SASLOverTLS string
	Password                        string
	// CA signed the broker's certificate, and the broker trusts it for client certificates.
	CA *certs.CA
	// Java is the program that runs the broker, and ClassPath holds Kafka's libraries.
	Java, ClassPath string
}

// quickStart suits a broker that lives for seconds.
var quickStart = []string{"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}

// Launch makes a broker and starts it. Flags for the JVM replace those that make it small and quick to start.
func Launch(flags ...string) (*Server, error) {
	home, err := daemon.Installed("kafka", "jdk/bin/java")
	if err != nil {
		return nil, err
	} else if len(flags) == 0 {
		flags = quickStart
	}
	s := &Server{Password: rand.Text(), CA: certs.NewCA(),
		Java: filepath.Join(home, "jdk", "bin", "java"), ClassPath: filepath.Join(home, "lib", "*")}
	if s.Dir, err = os.MkdirTemp("", "kafkaserver-"); err != nil {
		return nil, err
	}
	s.Command = func() *exec.Cmd {
		return exec.Command(s.Java, slices.Concat(flags, []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.net.preferIPv4Stack=true",
			"-Djava.io.tmpdir=" + s.Dir, "-cp", s.ClassPath, "kafka.Kafka", "server.properties"})...)
	}
	// The broker opens its ports only once it can serve.
	s.Ready = func() error { return daemon.Listening(s.Address, s.TLS, s.SASL, s.SASLOverTLS) }
	for range 3 { // another process may take a port before the broker does
		if err = errors.Join(s.configure(), s.Start()); err == nil {
			err = s.addUser()
			break
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Client returns a new client, which the caller closes. It sends each record to the partition that the
// record names, unless the options say otherwise.
func (s *Server) Client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(s.Address), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(50 * time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.RequestRetries(1000), kgo.UnknownTopicRetries(1000),
	}, options...)...)
}

func (s *Server) addUser() error {
	client, err := s.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := kadm.NewClient(client).AlterUserSCRAMs(context.Background(), nil,
			[]kadm.UpsertSCRAM{{User: User, Mechanism: mechanism, Iterations: 4096, Password: s.Password}})
		if err = errors.Join(err, altered.Error()); err != nil {
			return fmt.Errorf("adding the user: %w", err)
		}
	}
	return nil
}

// FirstSegment returns the path of the file that a partition's log starts in.
func (s *Server) FirstSegment(topic string, partition int32) string {
	return filepath.Join(s.Dir, "data", fmt.Sprintf("%s-%d", topic, partition), fmt.Sprintf("%020d.log", 0))
}
