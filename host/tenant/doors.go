package tenant

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
)

// doors are the listeners that tenants have to themselves.
type doors struct {
	// serve is nil while the host serves no streams.
	serve func(listener net.Listener, door string) (stop func())

	mu   sync.Mutex
	open map[string]*door
}

type door struct {
	listener net.Listener
	stop     func()
}

// doorOf names a tenant's listener. An address that passes to another tenant stays open.
func doorOf(tenant string, s *spec) string {
	if strings.HasSuffix(s.listen, ":0") {
		return s.listen + " " + tenant
	}
	return s.listen
}

func (d *doors) has(port uint16) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, open := range d.open {
		if open.listener.Addr().(*net.TCPAddr).AddrPort().Port() == port {
			return true
		}
	}
	return false
}

// Listen opens the tenants' own listeners, now and whenever Watch finds a new one, and passes each to
// serve with the Door of its clients' proofs. Stop must close the listener.
func (d *Directory) Listen(serve func(listener net.Listener, door string) (stop func())) error {
	d.doors.serve = serve
	switchDoors, err := d.prepareDoors(d.current())
	if err != nil {
		return fmt.Errorf("%s: %w", d.options.File, err)
	}
	switchDoors()
	return nil
}

// Listener returns the address of a tenant's own listener, if it has one.
func (d *Directory) Listener(tenant string) string {
	s := d.current().tenants[tenant]
	d.doors.mu.Lock()
	defer d.doors.mu.Unlock()
	if s == nil || d.doors.open[doorOf(tenant, s)] == nil {
		return ""
	}
	return d.doors.open[doorOf(tenant, s)].listener.Addr().String()
}

// prepareDoors binds the new listeners. The result serves them and closes those that c no longer has.
func (d *Directory) prepareDoors(c *config) (switchDoors func(), err error) {
	last, next, owners := d.doors.open, map[string]*door{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.tenants)) {
		key := doorOf(name, c.tenants[name])
		switch {
		case key == "":
		case owners[key] != "":
			err = fmt.Errorf("tenant %q has this address too", owners[key])
		case last[key] != nil:
			next[key] = last[key]
		case d.doors.serve != nil:
			var listener net.Listener
			if listener, err = d.bind(c.tenants[name].listen); err == nil {
				next[key] = &door{listener: listener}
			}
		}
		if owners[key] = name; err != nil {
			for _, opened := range next {
				if opened.stop == nil {
					_ = opened.listener.Close()
				}
			}
			return nil, fmt.Errorf("tenants.%s.listen: %w", name, err)
		}
	}
	return func() {
		d.doors.mu.Lock()
		d.doors.open = next
		d.doors.mu.Unlock()
		for key, open := range next {
			if open.stop == nil {
				open.stop = d.doors.serve(open.listener, key)
				d.options.Log.Info("serving a tenant's own listener", "tenant", owners[key], "listen", open.listener.Addr().String())
			}
		}
		for key, open := range last {
			if next[key] == nil {
				open.stop()
			}
		}
	}, nil
}

func (d *Directory) bind(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if !resolved.IP.IsLoopback() && !d.options.AllowUnauthenticated {
		return nil, fmt.Errorf("%s is beyond loopback, and whoever reaches it would be this tenant; allow that with --allow-unauthenticated", address)
	}
	return net.ListenTCP("tcp", resolved)
}
