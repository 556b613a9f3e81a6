package main

import (
	"log/slog"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/test/built"
)

func TestAsWebAssembly(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, log := t.Context(), slog.New(slog.NewTextHandler(t.Output(), nil))
	file, err := built.Connector("examples/webhook")
	check(err)
	runtime, err := sandbox.NewRuntime(sandbox.Engines()[0], built.Cache())
	check(err)
	defer runtime.Close()
	plugin, wasm, err := registry.Read(file)
	check(err)
	module, err := runtime.Compile(wasm, plugin.Manifest.Guarantee)
	check(err)
	defer module.Close()

	server, posts := receive(t)
	write := func(granted ...string) (durable bool, err error) {
		grants, err := grant.New(grant.Config{Net: granted})
		check(err)
		instance, err := module.Start(ctx, sandbox.Config{
			Grants: grants, Log: log, GuestLog: log, Limits: sandbox.Limits{Memory: 64 << 20, Compute: time.Minute, Stall: time.Minute},
			Account: quota.NewHost(quota.Ceiling()).Tenant("t", quota.Ceiling(), nil, nil), Counters: &sandbox.Counters{},
		})
		check(err)
		defer instance.Close()
		_, err = instance.Open(ctx, abi.Sink{Role: abi.WriterRole, Type: abi.Upsert, Schema: schema, Properties: map[string]string{
			"url": server.URL + "/200", "header.Authorization": "secret", "timeout": "60000",
		}})
		check(err)
		check(instance.BeginEpoch(ctx, abi.Epoch{Mode: abi.Local}))
		return instance.Write(ctx, changes(t))
	}
	if _, err := write(); abi.KindOf(err) != abi.Denied || len(posts) > 0 {
		t.Errorf("without a grant: %v", err)
	}
	if durable, err := write(server.Listener.Addr().String()); err != nil || !durable {
		t.Fatalf("durable is %t, %v", durable, err)
	}
	if got := <-posts; got != wantPost {
		t.Errorf("the server got %q", got)
	}
}
