package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/wasi"
)

// maxMessage is the largest JSON message taken from a guest.
const maxMessage = 16 << 20

// hostFunctions are the imports of the module "sinkhost". An error becomes the import's result, and
// the guest sees -1.
var hostFunctions = []struct {
	name, params, results string
	call                  func(i *Instance, m engine.Memory, args []uint64) (int64, error)
}{
	{"reply", "ii", "", (*Instance).reply},
	{"result", "ii", "i", (*Instance).result},
	{"log", "iii", "", (*Instance).log},
	{"net_connect", "ii", "i", (*Instance).netConnect},
	{"net_status", "i", "i", (*Instance).netStatus},
	{"start_tls", "iii", "i", (*Instance).startTLS},
	{"encoder_open", "ii", "i", (*Instance).encoderOpen},
	{"encoder_write", "iiiii", "i", (*Instance).encoderWrite},
	{"encoder_size", "i", "I", (*Instance).encoderSize},
	{"encoder_read", "iii", "i", (*Instance).encoderRead},
	{"encoder_check", "iiiii", "i", (*Instance).encoderCheck},
	{"encoder_finish", "iii", "i", (*Instance).encoderFinish},
	{"encoder_close", "i", "i", (*Instance).encoderClose},
	{"decoder_open", "ii", "i", (*Instance).decoderOpen},
	{"decoder_next", "i", "i", (*Instance).decoderNext},
	{"decoder_feed", "iii", "i", (*Instance).decoderFeed},
	{"decoder_close", "i", "i", (*Instance).decoderClose},
	{"hash", "iiiiii", "i", (*Instance).hash},
	{"compress", "iiiii", "i", (*Instance).compress},
	{"reject_row", "iiiii", "i", (*Instance).rejectRow},
}

// offered is hostFunctions followed by wasi.Functions, as the engines see them.
var offered = func() (imports []engine.Import) {
	for _, f := range hostFunctions {
		imports = append(imports, engine.Import{Module: abi.ImportModule, Name: f.name, Signature: engine.Signature{Params: f.params, Results: f.results}})
	}
	for _, f := range wasi.Functions {
		signature := engine.Signature{Params: f.Params, Results: "i"}
		if f.Name == "proc_exit" {
			signature.Results = ""
		}
		imports = append(imports, engine.Import{Module: wasi.Module, Name: f.Name, Signature: signature})
	}
	return imports
}()

// importer keeps Import out of Instance's own methods.
type importer struct{ *Instance }

func (i importer) Tick() error { return i.meter.tick() }

func (i importer) Grow(bytes int64) bool { return i.meter.hold(bytes) == nil }

func (i importer) Import(index int, m engine.Memory, args []uint64) (result uint64, fault error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
			return
		case stopped:
			fault = context.Cause(i.meter.ctx)
		case wasi.Exit:
			fault = p
		case engine.Fault, misuse:
			fault = fmt.Errorf("%s: %v", offered[index].Name, p)
		default:
			i.config.Log.Error("an import panicked", "import", offered[index].Name, "panic", p, "stack", string(debug.Stack()))
			fault = fmt.Errorf("%s failed inside the host: %v", offered[index].Name, p)
		}
		i.current.fault = fault
	}()
	i.meter.pace()
	if i.config.Meddler != nil {
		defer i.meddle(offered[index].Name, args)()
	}
	if index >= len(hostFunctions) {
		return uint64(wasi.Functions[index-len(hostFunctions)].Call(i.system, m, args)), nil
	}
	n, err := hostFunctions[index].call(i.Instance, m, args)
	if err != nil {
		i.current.result, _ = json.Marshal(abi.Error{Kind: abi.KindOf(err), Message: err.Error()})
		n = -1
	}
	return uint64(n), nil
}

// misuse is the panic value that ends a call whose guest broke the ABI in an import that cannot
// report failure.
type misuse string

func readMessage(m engine.Memory, at, size uint64, message any) error {
	text := m.Bytes(at, size)
	if size > maxMessage {
		return abi.Errorf(abi.Exhausted, "a message of %d bytes is above the limit of %d", size, maxMessage)
	}
	if err := json.Unmarshal(text, message); err != nil {
		return fmt.Errorf("the message is not valid: %w", err)
	}
	return nil
}

func (i *Instance) reply(m engine.Memory, a []uint64) (int64, error) {
	text := m.Bytes(a[0], a[1])
	if len(text) > maxMessage {
		panic(misuse(fmt.Sprintf("%d bytes are above the limit of %d", len(text), maxMessage)))
	}
	i.current.reply = bytes.Clone(text)
	return 0, nil
}

func (i *Instance) result(m engine.Memory, a []uint64) (int64, error) {
	copy(m.Bytes(a[0], a[1]), i.current.result)
	return int64(len(i.current.result)), nil
}

func (i *Instance) log(m engine.Memory, a []uint64) (int64, error) {
	level := min(max(slog.Level(int32(a[0])), slog.LevelDebug), slog.LevelError)
	text := m.Bytes(a[1], a[2])
	if !i.config.GuestLog.Enabled(i.current.ctx, level) {
		return 0, nil
	}
	var fields map[string]string
	if len(text) > maxHeld || json.Unmarshal(text, &fields) != nil {
		fields = map[string]string{"msg": string(text[:min(len(text), maxLine+1+i.config.Secrets.Longest())])}
	}
	var attrs []any
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if key != "msg" {
			attrs = append(attrs, i.clip(key), i.clip(fields[key]))
		}
	}
	// The group keeps a guest from passing its fields off as the host's.
	i.config.GuestLog.Log(i.current.ctx, level, i.clip(fields["msg"]), "from", "connector", slog.Group("fields", attrs...))
	return 0, nil
}

func (i *Instance) netConnect(m engine.Memory, a []uint64) (int64, error) {
	var request abi.Connect
	if err := readMessage(m, a[0], a[1], &request); err != nil {
		return 0, err
	}
	fd, err := i.system.Connect(request)
	return int64(fd), err
}

func (i *Instance) netStatus(_ engine.Memory, a []uint64) (int64, error) {
	connection, err := i.system.Status(int(a[0]))
	if err != nil || connection == nil {
		return 0, err
	}
	i.current.result, err = json.Marshal(connection)
	return 1, err
}

func (i *Instance) startTLS(m engine.Memory, a []uint64) (int64, error) {
	var options abi.TLS
	if err := readMessage(m, a[1], a[2], &options); err != nil {
		return 0, err
	}
	return 0, i.system.StartTLS(int(a[0]), options)
}
