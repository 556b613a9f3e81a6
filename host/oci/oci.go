// Package oci publishes modules to OCI registries and pulls them, in the CNCF's layout for Wasm artifacts.
package oci

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"

	"github.com/sinkhost/sinkhost/abi"
)

const (
	configType = "application/vnd.wasm.config.v0+json"
	layerType  = "application/wasm"
	// maxManifest is the size that the distribution specification asks everyone to take.
	maxManifest = 4 << 20
)

type config struct {
	Created      string   `json:"created"`
	Architecture string   `json:"architecture"`
	OS           string   `json:"os"`
	LayerDigests []string `json:"layerDigests"`
}

// Publish uploads a module, and returns the reference that names it for good. Without a tag, the
// module's version is the tag.
func (c Client) Publish(ctx context.Context, reference string, wasm []byte, m *abi.Manifest) (exact string, err error) {
	repo, err := c.repository(reference)
	if err != nil {
		return "", err
	}
	ref := repo.Reference
	if strings.Contains(reference, "@") {
		return "", fmt.Errorf("%s has a digest, which only the registry can give; publish under a tag", ref)
	} else if ref.Reference == "" {
		ref.Reference = strings.ReplaceAll(m.Version, "+", "_") // a tag has no +
	}
	defer func() { err = explain(repo, ref, err) }()
	layer := content.NewDescriptorFromBytes(layerType, wasm)
	layer.Annotations = map[string]string{ocispec.AnnotationTitle: m.Name + ".wasm"}
	created := time.Now().UTC().Format(time.RFC3339)
	// The layout calls every core module wasip1, whatever it imports.
	configText, _ := json.Marshal(config{created, "wasm", "wasip1", []string{layer.Digest.String()}})
	artifact := ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest,
		Config: content.NewDescriptorFromBytes(configType, configText), Layers: []ocispec.Descriptor{layer},
		Annotations: map[string]string{ocispec.AnnotationCreated: created, ocispec.AnnotationTitle: m.Name, ocispec.AnnotationVersion: m.Version},
	}
	if m.Description != "" {
		artifact.Annotations[ocispec.AnnotationDescription] = m.Description
	}
	// The small one first, so that a refusal comes before the upload.
	if err := repo.Push(ctx, artifact.Config, bytes.NewReader(configText)); err != nil {
		return "", err
	}
	if there, _ := repo.Exists(ctx, layer); !there {
		if err := repo.Push(ctx, layer, bytes.NewReader(wasm)); err != nil {
			return "", err
		}
	}
	text, _ := json.Marshal(artifact)
	described := content.NewDescriptorFromBytes(artifact.MediaType, text)
	if err := repo.PushReference(ctx, described, bytes.NewReader(text), ref.Reference); err != nil {
		return "", err
	}
	return ref.String() + "@" + described.Digest.String(), nil
}

// Pull downloads a module of up to limit bytes, and returns it with the reference that names it for good.
func (c Client) Pull(ctx context.Context, reference string, limit int64) (wasm []byte, exact string, err error) {
	repo, err := c.repository(reference)
	if err != nil {
		return nil, "", err
	}
	ref := repo.Reference
	if ref.Reference == "" {
		return nil, "", fmt.Errorf("%s names no version; write %[1]s:TAG or %[1]s@sha256:DIGEST", ref)
	}
	defer func() { err = explain(repo, ref, err) }()
	described, body, err := repo.FetchReference(ctx, ref.Reference)
	if err != nil {
		return nil, "", err
	}
	defer body.Close()
	if asked, err := ref.Digest(); err == nil {
		described.Digest = asked // whatever the registry says it is sending
	}
	if described.Size > maxManifest {
		return nil, "", fmt.Errorf("its manifest is larger than %d MiB", maxManifest>>20)
	}
	text, err := content.ReadAll(body, described)
	if err != nil {
		return nil, "", err
	}
	layer, err := moduleOf(text, limit)
	if err != nil {
		return nil, "", err
	}
	if wasm, err = content.FetchAll(ctx, repo.Blobs(), layer); err != nil {
		return nil, "", err
	}
	return wasm, ref.Registry + "/" + ref.Repository + "@" + described.Digest.String(), nil
}

// moduleOf ignores the config, which tools fill in differently and which says nothing that the module does not.
func moduleOf(manifest []byte, limit int64) (layer ocispec.Descriptor, err error) {
	var artifact ocispec.Manifest
	if err := json.Unmarshal(manifest, &artifact); err != nil {
		return layer, fmt.Errorf("its manifest is damaged: %w", err)
	}
	modules := slices.DeleteFunc(artifact.Layers, func(d ocispec.Descriptor) bool { return d.MediaType != layerType })
	switch {
	case len(modules) != 1:
		return layer, fmt.Errorf("it is no Wasm artifact: it has %d layers of type %s, and needs one", len(modules), layerType)
	case modules[0].Size > limit:
		return layer, fmt.Errorf("its module has %d bytes, and the most is %d MiB", modules[0].Size, limit>>20)
	case modules[0].Size < 0 || modules[0].Digest.Validate() != nil:
		return layer, fmt.Errorf("its manifest is damaged: the module has the size %d and the digest %.80q", modules[0].Size, modules[0].Digest)
	}
	return modules[0], nil
}
