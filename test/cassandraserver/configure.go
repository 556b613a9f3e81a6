package cassandraserver

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/sinkhost/sinkhost/test/daemon"
)

// The small commit log segments bound a mutation at 1 MiB.
const settings = `cluster_name: test
num_tokens: 1
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
endpoint_snitch: SimpleSnitch
listen_address: 127.0.0.1
rpc_address: 127.0.0.1
storage_port: %[1]s
native_transport_port: %[2]s
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters: [{seeds: "127.0.0.1:%[1]s"}]
commitlog_sync: batch
commitlog_segment_size: 2MiB
auto_snapshot: false
hinted_handoff_enabled: false
key_cache_size: 0MiB
counter_cache_size: 0MiB
write_request_timeout: 20s
read_request_timeout: 20s
range_request_timeout: 60s
native_transport_timeout: 60s
authenticator: PasswordAuthenticator
authorizer: CassandraAuthorizer
crypto_provider: [{class_name: org.apache.cassandra.security.JREProvider, parameters: [{fail_on_missing_provider: "false"}]}]
client_encryption_options:
  enabled: true
  optional: true
  require_client_auth: true
  keystore: server.pem
  truststore: ca.pem
  ssl_context_factory: {class_name: org.apache.cassandra.security.PEMBasedSslContextFactory}
`

const logging = `<configuration>
<appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%d %level %msg%n</pattern></encoder></appender>
<root level="WARN"><appender-ref ref="out"/></root>
</configuration>
`

// configure picks free ports and writes the server's files.
func (s *Server) configure() error {
	var gossip string
	if err := daemon.FreeAddresses(&gossip, &s.Address); err != nil {
		return err
	}
	_, gossipPort, _ := net.SplitHostPort(gossip)
	_, clientPort, _ := net.SplitHostPort(s.Address)
	pair := s.CA.Server()
	err := errors.Join(os.RemoveAll(filepath.Join(s.Dir, "data")), os.MkdirAll(filepath.Join(s.Dir, "triggers"), 0o700))
	for name, content := range map[string]string{
		"cassandra.yaml": fmt.Sprintf(settings, gossipPort, clientPort), "logback.xml": logging,
		"server.pem": pair.Key + pair.Certificate, "ca.pem": s.CA.PEM,
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.Dir, name), []byte(content), 0o600))
	}
	return err
}

// javaFlags name no JMX port, so the server opens none.
func javaFlags(home, dir string) []string {
	flags := []string{
		"-Dcassandra.config=file://" + filepath.Join(dir, "cassandra.yaml"), "-Dcassandra.storagedir=data", "-Dcassandra.triggers_dir=triggers",
		"-Dlogback.configurationFile=logback.xml", "-Djava.io.tmpdir=" + dir, "-Djava.net.preferIPv4Stack=true", "-Dcassandra-foreground=yes",
		"-Dcassandra.skip_wait_for_gossip_to_settle=0", "-Dcassandra.ring_delay_ms=0", "-Dcassandra.superuser_setup_delay_ms=0",
		"-Dcassandra.auth_bcrypt_gensalt_log2_rounds=4",
		"-Djdk.attach.allowAttachSelf=true",
	}
	agents, _ := filepath.Glob(filepath.Join(home, "lib", "jamm-*.jar")) // without one the server says what it lacks
	for _, jar := range agents {
		flags = append(flags, "-javaagent:"+jar)
	}
	for _, name := range []string{
		"java.io", "java.lang", "java.lang.reflect", "java.math", "java.net", "java.nio", "java.util", "java.util.concurrent",
		"java.util.concurrent.atomic", "jdk.internal.misc", "jdk.internal.ref", "sun.nio.ch",
	} {
		flags = append(flags, "--add-opens=java.base/"+name+"=ALL-UNNAMED")
	}
	return append(flags, "--add-opens=jdk.management/com.sun.management.internal=ALL-UNNAMED",
		"-cp", filepath.Join(home, "lib", "*"), "org.apache.cassandra.service.CassandraDaemon")
}
