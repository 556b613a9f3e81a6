package sandbox_test

import (
	"context"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

// script spells calls for FuzzImports: an import's name, and then its arguments.
func script(calls ...[]any) (code []byte) {
	for _, call := range calls {
		code = append(code, byte(slices.IndexFunc(sandbox.Offered(), func(imp engine.Import) bool { return imp.Name == call[0] })))
		for _, arg := range call[1:] {
			code = binary.AppendVarint(code, int64(arg.(int)))
		}
	}
	return code
}

// FuzzImports makes any calls, on any memory. No address is granted and no name is resolved, so nothing
// is dialled. The imports are the same code on both engines.
func FuzzImports(f *testing.F) {
	const at = dataAt // where the memory lies; $ in it stands for the granted folder
	encoder := `{"schema":{"columns":[{"name":"id","type":"int64"}]}}`
	f.Add(script([]any{"path_open", 3, 1, at, pathSize, 1, 66, 0, 0, 0}, []any{"fd_write", 4, 0, 1, 8}, []any{"fd_readdir", 4, 0, 100, 0, 8}), "$/f")
	f.Add(script([]any{"path_create_directory", 3, at, pathSize}, []any{"path_rename", 3, at, pathSize, 3, at, pathSize + 5}), "$/d/../x")
	f.Add(script([]any{"encoder_open", at, len(encoder)}, []any{"encoder_write", 1, bufferAt, 160, 0, 10}, []any{"encoder_read", 1, 0, 99}), encoder)
	f.Add(script([]any{"net_connect", at, 17}, []any{"net_status", 4}, []any{"start_tls", 4, at, 17}, []any{"poll_oneoff", 0, 64, 1, 8}), `{"address":"a:1"}`)
	f.Add(script([]any{"log", 0, at, 11}, []any{"reject_row", bufferAt, 160, 0, at, 11}, []any{"reply", -1, 1}), `{"msg":"a"}`)
	f.Add(script([]any{"compress", 4, at, 20, 2000, 100}, []any{"compress", 2, at, 20, at, 100}, []any{"hash", 3, at, 4, at, 20, at}), "aaaaaaaaaaaaaaaaaaaa")
	f.Fuzz(func(t *testing.T, code []byte, memory string) {
		parent := t.TempDir()
		granted := filepath.Join(parent, "granted")
		check(t, os.Mkdir(granted, 0o777))
		limits := quota.Defaults()
		limits[quota.Disk] = 1 << 20
		r := &rig{t: t, engine: "wazero", log: &logBuffer{}, account: quota.NewHost(quota.Ceiling()).Tenant("t", limits, nil, nil)}
		r.limits, r.grants.Dirs = sandbox.Limits{Memory: 1 << 20, Compute: forever, Stall: 50 * time.Millisecond}, []string{granted}
		r.grants.Resolve = func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no such name") }
		caller := newCaller()
		caller.data = strings.ReplaceAll(memory, "$", granted+strings.Repeat("/", pathSize-2-len(granted)))
		caller.data = caller.data[:min(len(caller.data), bufferAt-dataAt)]
		module, err := r.compile(caller.assemble(), "")
		check(t, err)
		instance := r.start(module)
		for calls := 0; len(code) > 0 && calls < 50; calls++ {
			index := int(code[0]) % len(sandbox.Offered())
			values := []int64{int64(index), 9: 0}
			code = code[1:]
			for i := range sandbox.Offered()[index].Params {
				value, size := binary.Varint(code)
				values[1+i], code = value, code[max(size, 0):]
			}
			rows := batch.NewBuilder(&batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int64)}})
			for _, value := range values {
				check(t, rows.Append(batch.Insert, value))
			}
			_, _ = instance.Write(t.Context(), rows.Batch())
		}
		instance.Close()
		usage := r.account.Usage()
		outside, _ := os.ReadDir(parent)
		if strings.Contains(r.log.String(), "an import panicked") || len(outside) > 1 || usage[quota.OpenFiles].Used != 0 {
			t.Errorf("beside the grant: %v; left: %+v; the log:\n%s", outside, usage, r.log)
		}
	})
}

// pathSize is the length of "$/f" in the fuzzer's memory.
const pathSize = 200
