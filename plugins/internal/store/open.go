package store

import (
	"context"
	"strings"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/store/s3"
)

// S3 says how to reach an S3 server.
type S3 = s3.Config

// Properties is embedded in a connector's config, and its method S3 gives what Open takes.
type Properties = s3.Properties

// Open returns a store for locations of every kind and in any bucket, which several goroutines may use.
// It checks, without any request, that the given location could be served. That may be empty.
func Open(location string, config S3) (Store, error) {
	r := &router{config: config}
	if location != "" {
		if _, _, err := r.route(location); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// router passes each location to the store of its kind, as an absolute path or as BUCKET/KEY.
type router struct {
	config  S3
	folders folders

	mu      sync.Mutex
	buckets *buckets
}

func (r *router) route(location string) (Store, string, error) {
	if strings.HasPrefix(location, "/") {
		return &r.folders, location, nil
	}
	scheme, rest, _ := strings.Cut(location, ":")
	switch strings.ToLower(scheme) {
	case "file":
		if rest, hasHost := strings.CutPrefix(rest, "//"); hasHost {
			if path := strings.TrimPrefix(rest, "localhost"); strings.HasPrefix(path, "/") {
				return &r.folders, path, nil
			}
		} else if strings.HasPrefix(rest, "/") {
			return &r.folders, rest, nil
		}
	case "s3", "s3a", "s3n":
		if name, ok := strings.CutPrefix(rest, "//"); ok {
			if err := s3.CheckBucket(object(name).Bucket); err != nil {
				return nil, "", err
			}
			b, err := r.connect()
			return b, name, err
		}
	}
	return nil, "", abi.Errorf(abi.InvalidConfig, "the location %.200q is not an absolute path, file:///PATH or s3://BUCKET/PATH", location)
}

func (r *router) connect() (*buckets, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.buckets == nil {
		client, err := s3.New(r.config)
		if err != nil {
			return nil, err
		}
		r.buckets = &buckets{client: client}
	}
	return r.buckets, nil
}

func (r *router) Create(ctx context.Context, location string) (Writer, error) {
	s, name, err := r.route(location)
	if err != nil {
		return nil, err
	}
	return s.Create(ctx, name)
}

func (r *router) Put(ctx context.Context, location string, data []byte) error {
	s, name, err := r.route(location)
	if err != nil {
		return err
	}
	return s.Put(ctx, name, data)
}

func (r *router) PutNew(ctx context.Context, location string, data []byte) error {
	s, name, err := r.route(location)
	if err != nil {
		return err
	}
	return s.PutNew(ctx, name, data)
}

func (r *router) Get(ctx context.Context, location string) ([]byte, error) {
	s, name, err := r.route(location)
	if err != nil {
		return nil, err
	}
	return s.Get(ctx, name)
}

func (r *router) Size(ctx context.Context, location string) (int64, error) {
	s, name, err := r.route(location)
	if err != nil {
		return 0, err
	}
	return s.Size(ctx, name)
}

func (r *router) Open(ctx context.Context, location string) (Reader, error) {
	s, name, err := r.route(location)
	if err != nil {
		return nil, err
	}
	return s.Open(ctx, name)
}

func (r *router) List(ctx context.Context, folder, prefix string) ([]Entry, error) {
	s, name, err := r.route(folder)
	if err != nil {
		return nil, err
	}
	return s.List(ctx, name, prefix)
}

func (r *router) Remove(ctx context.Context, locations ...string) error {
	names := map[Store][]string{}
	for _, location := range locations {
		s, name, err := r.route(location)
		if err != nil {
			return err
		}
		names[s] = append(names[s], name)
	}
	for s, names := range names {
		if err := s.Remove(ctx, names...); err != nil {
			return err
		}
	}
	return nil
}

func (r *router) Purge(ctx context.Context, folder, prefix string) error {
	s, name, err := r.route(folder)
	if err != nil {
		return err
	}
	return s.Purge(ctx, name, prefix)
}

func (r *router) Close() error {
	if r.buckets == nil {
		return nil
	}
	return r.buckets.Close()
}
