package registry

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/trust"
)

// settled is the age from which another write is sure to change a file's stamp, also where times are coarse.
const settled = 2 * time.Second

// memo is what a bundled module's file held when it had a stamp.
type memo struct {
	Stamp    string
	Digest   string
	Manifest json.RawMessage
	Signers  []trust.Key
}

// readBundled is read for modules that came with the binary, of which a host uses few and which nobody
// edits in place. It keeps none of their bytes, and reads a file only if the cache has no memo of it. The
// digest is checked when the bytes are needed.
func (s sighting) readBundled(path, cache string) (*file, error) {
	name, stamp := filepath.Join(cache, sandbox.Digest([]byte(path))+".memo"), fmt.Sprint(s.stamp)
	if cache != "" {
		if p := recall(name, stamp); p != nil {
			p.Path, p.State, p.Size = path, journal.FromFile, s.stamp.Size
			return &file{plugin: p, rank: s.rank, modified: s.stamp.Modified}, nil
		}
	}
	f, err := s.read(path)
	if f.wasm = nil; err == nil && cache != "" && time.Since(time.Unix(0, s.stamp.Modified)) > settled {
		text, _ := json.Marshal(memo{stamp, f.plugin.Digest, f.plugin.Version.Manifest, f.plugin.Signers})
		_ = os.WriteFile(name, text, 0o600) // half a memo is no JSON, and so is none
	}
	return f, err
}

func recall(name, stamp string) *Plugin {
	var m memo
	text, err := os.ReadFile(name)
	if err != nil || json.Unmarshal(text, &m) != nil || m.Stamp != stamp {
		return nil
	}
	p := &Plugin{Version: journal.Version{Digest: m.Digest, Manifest: m.Manifest, Signers: m.Signers}}
	if json.Unmarshal(m.Manifest, &p.Manifest) != nil || p.Manifest == nil {
		return nil
	}
	p.Name = p.Manifest.Name
	return p
}
