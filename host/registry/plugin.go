package registry

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/trust"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// MaxSize is the size of the largest module.
var MaxSize = quota.Ceiling()[quota.ModuleSize]

// Plugin is one version of a connector, as the catalog had it at one moment.
type Plugin struct {
	journal.Version
	Manifest *abi.Manifest
	// Flaw says why its signatures do not count. It is known only of bytes that have just been read.
	Flaw error
}

// key is what stays the same about a Plugin.
type key struct{ scope, digest string }

func (p *Plugin) key() key { return key{p.Scope, p.Digest} }

// line is all the versions that stand for one name.
type line struct{ scope, name string }

func (p *Plugin) line() line { return line{p.Scope, p.Name} }

// String names the version for people.
func (p *Plugin) String() string {
	return fmt.Sprintf("%s %s (sha256:%.12s)", p.Name, p.Manifest.Version, p.Digest)
}

// Stager returns what the journal records with the version's stages.
func (p *Plugin) Stager() journal.Stager {
	stager := journal.Stager{Digest: p.Digest, Connector: p.Name}
	if staging := p.Manifest.Staging; staging != nil && p.Manifest.Guarantee == abi.ExactlyOnce {
		stager.Writes, stager.Reads = staging.Writes, staging.Reads
	}
	return stager
}

func (p *Plugin) event(kind, actor string) audit.Event {
	return audit.Event{Kind: kind, Tenant: p.Scope, Actor: actor, Connector: p.Name, Version: p.Manifest.Version, SHA256: p.Digest}
}

// parse reads a module's manifest, and verifies its signatures.
func parse(wasm []byte) (*Plugin, error) {
	m, err := manifest.Extract(wasm)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(m)
	signers, flaw := trust.Signers(wasm)
	return &Plugin{journal.Version{Digest: sandbox.Digest(wasm), Name: m.Name, Size: int64(len(wasm)), Manifest: text, Signers: signers}, m, flaw}, err
}

// Read reads a module file and its manifest.
func Read(path string) (*Plugin, []byte, error) {
	wasm, err := ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	p, err := parse(wasm)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	p.Path, p.State = path, journal.FromFile
	return p, wasm, nil
}

// ReadFile reads a file that could be a module.
func ReadFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // opening a pipe would wait
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > MaxSize {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", path, MaxSize>>20)
	}
	wasm := make([]byte, info.Size())
	if _, err := file.ReadAt(wasm, 0); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return wasm, nil
}
