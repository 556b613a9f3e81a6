package kafkaserver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sinkhost/sinkhost/test/daemon"
)

const settings = `process.roles=broker,controller
node.id=1
log.dirs=data
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL
ssl.keystore.type=PEM
ssl.keystore.location=broker.pem
ssl.truststore.type=PEM
ssl.truststore.location=ca.pem
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
connection.failed.authentication.delay.ms=0
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=500
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=2097152
log.index.size.max.bytes=1048576
log.retention.ms=-1
num.network.threads=1
num.io.threads=2
broker.heartbeat.interval.ms=200
broker.session.timeout.ms=3000
controller.quorum.election.timeout.ms=100
`

// meta is all that a folder needs to count as formatted. Kafka's own tool would take another JVM's start.
const meta = "version=1\nnode.id=1\ncluster.id=c2lua2hvc3QtdGVzdC0wMQ\n"

// configure picks free ports and writes the broker's files.
func (s *Server) configure() error {
	var controller string
	if err := daemon.FreeAddresses(&controller, &s.Address, &s.TLS, &s.SASL, &s.SASLOverTLS); err != nil {
		return err
	}
	text := settings + fmt.Sprintf("controller.quorum.voters=1@%[1]s\nlisteners=CONTROLLER://%[1]s,PLAINTEXT://%s,SSL://%s,SASL_PLAINTEXT://%s,SASL_SSL://%s\n",
		controller, s.Address, s.TLS, s.SASL, s.SASLOverTLS)
	for _, listener := range []string{"sasl_plaintext", "sasl_ssl"} {
		const login = "listener.name.%s.%s.sasl.jaas.config=org.apache.kafka.common.security.%s;\n"
		text += fmt.Sprintf(login, listener, "plain", fmt.Sprintf("plain.PlainLoginModule required user_%s=%q", User, s.Password))
		text += fmt.Sprintf(login, listener, "scram-sha-256", "scram.ScramLoginModule required")
		text += fmt.Sprintf(login, listener, "scram-sha-512", "scram.ScramLoginModule required")
	}
	data, pair := filepath.Join(s.Dir, "data"), s.CA.Server()
	err := errors.Join(os.RemoveAll(data), os.Mkdir(data, 0o700))
	for name, content := range map[string]string{
		"server.properties": text, "data/meta.properties": meta, "broker.pem": pair.Key + pair.Certificate, "ca.pem": s.CA.PEM,
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.Dir, name), []byte(content), 0o600))
	}
	return err
}
