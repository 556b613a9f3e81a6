package searchserver

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sinkhost/sinkhost/test/daemon"
)

const settings = `discovery.type: single-node
network.host: 127.0.0.1
http.port: %s
transport.port: %s
http.max_content_length: 8mb
bootstrap.system_call_filter: false
cluster.routing.allocation.disk.threshold_enabled: false
cluster.default_number_of_replicas: 0
`

const logging = `appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d %p %m%n
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
`

// modules are those that the connector needs. Each further one would slow the start.
var modules = []string{"transport-netty4", "lang-painless", "reindex"}

// configure picks free ports, and makes the server's folder its home.
func (s *Server) configure(installed string) error {
	var transport string
	if err := daemon.FreeAddresses(&transport, &s.Address); err != nil {
		return err
	}
	_, transportPort, _ := net.SplitHostPort(transport)
	_, httpPort, _ := net.SplitHostPort(s.Address)
	var err error
	for _, name := range []string{"config", "data", "logs", "modules", "plugins", "tmp"} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.Dir, name)), os.Mkdir(filepath.Join(s.Dir, name), 0o700))
	}
	for _, name := range modules {
		err = errors.Join(err, os.Symlink(filepath.Join(installed, "modules", name), filepath.Join(s.Dir, "modules", name)))
	}
	for name, content := range map[string]string{"opensearch.yml": fmt.Sprintf(settings, httpPort, transportPort), "log4j2.properties": logging} {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.Dir, "config", name), []byte(content), 0o600))
	}
	if err != nil || s.owner == nil {
		return err
	}
	return filepath.WalkDir(s.Dir, func(path string, _ fs.DirEntry, err error) error {
		if path == filepath.Join(s.Dir, brought) { // its files may be links to the checkout's
			return filepath.SkipDir
		}
		return errors.Join(err, os.Lchown(path, int(s.owner.Uid), int(s.owner.Gid)))
	})
}

// reachable reports whether any user can enter a folder.
func reachable(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o001 != 0 && (dir == filepath.Dir(dir) || reachable(filepath.Dir(dir)))
}

const brought = "installation"

// bring links an installation into a folder, or else copies it.
func bring(prefix, dir string) (string, error) {
	near := filepath.Join(dir, brought)
	if exec.Command("cp", "-al", prefix+"/.", near).Run() == nil {
		return near, nil
	} else if err := os.RemoveAll(near); err != nil {
		return "", err
	}
	if output, err := exec.Command("cp", "-a", prefix+"/.", near).CombinedOutput(); err != nil {
		return "", fmt.Errorf("copying OpenSearch: %w: %s", err, output)
	}
	return near, nil
}

func javaFlags(installed, dir string) []string {
	return []string{
		"-Dopensearch.path.home=" + dir, "-Dopensearch.path.conf=" + filepath.Join(dir, "config"), "-Djava.io.tmpdir=" + filepath.Join(dir, "tmp"),
		"-Dopensearch.distribution.type=tar", "-Dopensearch.bundled_jdk=false", "-Djava.net.preferIPv4Stack=true", "-Dlog4j2.disable.jmx=true",
		"--enable-native-access=ALL-UNNAMED",
		"-cp", strings.Join([]string{filepath.Join(installed, "lib", "*"), filepath.Join(installed, "agent", "*")}, ":"), "org.opensearch.bootstrap.OpenSearch",
	}
}
