package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/tenant"
)

// addressFile holds the admin address of the host that has the data folder.
func addressFile(data string) string { return filepath.Join(journalDir(data), "admin-address") }

func journalDir(data string) string { return filepath.Join(data, "journal") }

// Visit calls use with the address of an admin API over the journal that the configuration names:
// that of the host that is running on it, or else of one that serves no streams and lasts for the call.
// Only the second comes with a token.
func Visit(ctx context.Context, config Config, use func(address, token string) error) error {
	if _, err := os.Stat(journalDir(config.Data)); err != nil && config.State == "" {
		return fmt.Errorf("%s holds no journal", config.Data)
	}
	// Other users of this machine can reach the port too.
	token, hash, _ := tenant.Mint("")
	config.Tenants.Visitor = hash
	h, closeHost, err := open(ctx, config, true)
	if errors.Is(err, journal.ErrLocked) {
		if address, readErr := os.ReadFile(addressFile(config.Data)); readErr == nil {
			return use(string(address), "")
		}
	}
	if err != nil {
		return err
	}
	_ = os.Remove(addressFile(config.Data)) // left by a host that was killed
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return errors.Join(err, closeHost())
	}
	pipelines := pipelinesOf(h).Supervise(true)
	server := admin.NewServer(admin.Config{Host: h, Pipelines: pipelines, Ready: func() bool { return false }, Version: config.Version, Engine: config.Engine, Loopback: true})
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	err = use(listener.Addr().String(), token)
	_ = server.Shutdown(context.WithoutCancel(ctx)) // a request ends soon after its client has
	serving.Wait()
	pipelines.Close()
	return errors.Join(err, closeHost())
}
