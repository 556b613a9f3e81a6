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
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/child"
)

// User can log in with PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.
const User = "sinkhost"

// ErrNotInstalled is Launch's error where scripts/kafka.sh has not succeeded.
var ErrNotInstalled = errors.New("there is no Kafka in .cache/kafka")

// Server is one broker in a temporary folder. Start, Crash and Close must not overlap.
type Server struct {
	// Address is the HOST:PORT of the listener that asks for nothing. TLS asks for a client certificate,
	// SASL for a password, and SASLOverTLS for a password over TLS.
	Address, TLS, SASL, SASLOverTLS string
	Password                        string
	// CA signed the broker's certificate, and the broker trusts it for client certificates.
	CA *certs.CA
	// Java is the program that runs the broker, and ClassPath holds Kafka's libraries.
	Java, ClassPath string

	dir     string
	flags   []string
	process *os.Process
	exited  chan struct{}
}

// quickStart suits a broker that lives for seconds.
var quickStart = []string{"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}

// Launch makes a broker and starts it. Flags for the JVM replace those that make it small and quick to start.
func Launch(flags ...string) (*Server, error) {
	home, err := installation()
	if err != nil {
		return nil, err
	} else if len(flags) == 0 {
		flags = quickStart
	}
	s := &Server{Password: rand.Text(), CA: certs.NewCA(), flags: flags,
		Java: filepath.Join(home, "jdk", "bin", "java"), ClassPath: filepath.Join(home, "lib", "*")}
	if s.dir, err = os.MkdirTemp("", "kafkaserver-"); err != nil {
		return nil, err
	}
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

func installation() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		home := filepath.Join(dir, ".cache", "kafka")
		if _, err := os.Stat(filepath.Join(home, "jdk", "bin", "java")); err == nil {
			return home, nil
		}
	}
	return "", errors.Join(ErrNotInstalled, err)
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

// Start starts a stopped broker on its old ports, and waits until it serves.
func (s *Server) Start() error {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.Java, s.flags...)
	cmd.Args = append(cmd.Args, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir="+s.dir,
		"-cp", s.ClassPath, "kafka.Kafka", "server.properties")
	// Its own process group keeps Ctrl-C from reaching it before its clients have finished.
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = s.dir, log, log, &syscall.SysProcAttr{Setpgid: true}
	exited, err := child.Start(cmd, syscall.SIGKILL, func() { _ = cmd.Wait() })
	if err != nil {
		return err
	}
	s.process, s.exited = cmd.Process, exited
	if err := s.awaitReady(); err != nil {
		s.Crash()
		return fmt.Errorf("kafka did not start: %w\n%s", err, s.Log())
	}
	return nil
}

// awaitReady relies on the broker opening its ports only once it can serve.
func (s *Server) awaitReady() error {
	deadline := time.After(2 * time.Minute)
	for _, address := range []string{s.Address, s.TLS, s.SASL, s.SASLOverTLS} {
		for {
			conn, err := net.Dial("tcp", address)
			if err == nil {
				_ = conn.Close()
				break
			}
			select {
			case <-s.exited:
				return errors.New("it exited")
			case <-deadline:
				return err
			case <-time.After(50 * time.Millisecond):
			}
		}
	}
	return nil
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

// Crash kills the broker. It does nothing to a stopped one.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Kill()
		<-s.exited
		s.process = nil
	}
}

// Close stops the broker and removes its folder.
func (s *Server) Close() error {
	s.Crash()
	return os.RemoveAll(s.dir)
}

// FirstSegment returns the path of the file that a partition's log starts in.
func (s *Server) FirstSegment(topic string, partition int32) string {
	return filepath.Join(s.dir, "data", fmt.Sprintf("%s-%d", topic, partition), fmt.Sprintf("%020d.log", 0))
}

// Log returns the end of the broker's warnings and errors.
func (s *Server) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log")) // without a log there is nothing to show
	return string(text[max(0, len(text)-8192):])
}
