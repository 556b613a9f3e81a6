// Package keepalive reads RisingWave's tcp.keepalive properties.
package keepalive

import (
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

// Properties is embedded in a connector's config. Its manifest declares the four, with their defaults.
type Properties struct {
	Enable   bool          `prop:"tcp.keepalive.enable"`
	Idle     time.Duration `prop:"tcp.keepalive.idle"`
	Interval time.Duration `prop:"tcp.keepalive.interval"`
	Count    int           `prop:"tcp.keepalive.count"`
}

// KeepAlive returns nil to leave the host's own settings.
func (p Properties) KeepAlive() *abi.KeepAlive {
	if !p.Enable {
		return nil
	}
	return &abi.KeepAlive{IdleSeconds: int(p.Idle / time.Second), IntervalSeconds: int(p.Interval / time.Second), Count: p.Count}
}
