package rust_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/sdk"
	"github.com/sinkhost/sinkhost/test/certs"
)

func TestTheProbeUsesEveryImport(t *testing.T) {
	content, err := os.ReadFile(probeFile(t))
	check(t, err)
	wasm := string(content)
	for _, offered := range sandbox.Offered() {
		if name := "\x08sinkhost" + string(rune(len(offered.Name))) + offered.Name; offered.Module == "sinkhost" && !strings.Contains(wasm, name) {
			t.Errorf("it lacks %s", offered.Name)
		}
	}
}

func TestFiles(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		granted, other := filepath.Join(r.TempDir(), "missing"), r.TempDir()
		r.grants.Dirs = []string{granted}
		r.sees("", props{"do": "files", "path": granted})
		_, err := r.do(r.Context(), props{"do": "parquet", "path": other + "/x"}, r.inserts([]any{1, "a"}))
		r.wantError(err, abi.Denied, other, "--allow-dir")
	})
}

func TestClocksRandomnessAndLogs(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		before := time.Now().Unix()
		saw, err := r.do(r.Context(), props{"do": "world"})
		if now, _ := strconv.ParseInt(saw, 10, 64); err != nil || now < before || now > time.Now().Unix() {
			r.Errorf("the time is %q, %v", saw, err)
		}
		r.logged(`DEBUG {"msg": "text"}`, "WARN careful", "ERROR broken [count=3]")
	})
}

func TestTheStandardLibraryOnWASI(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		r.grants.Dirs = []string{r.TempDir()}
		saw, err := r.do(r.Context(), props{"do": "std", "path": r.grants.Dirs[0]})
		if err != nil && strings.Contains(err.Error(), "there is no action std") {
			r.Skip("the probe is not built for WASI")
		} else if err != nil || saw != "text" {
			r.Errorf("it has read %q, %v", saw, err)
		}
		r.logged("printed 0")
	})
}

// For WASI, the linker may have every export run the C library's constructors, which allocate.
func TestCallsLeakNothing(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		instance := r.start()
		check(r, instance.Validate(r.Context(), abi.Sink{}))
		before := instance.Usage().Memory
		for range 5000 {
			check(r, instance.Validate(r.Context(), abi.Sink{}))
		}
		if after := instance.Usage().Memory; after != before {
			r.Errorf("memory has grown from %d to %d bytes", before, after)
		}
	})
}

func TestBytework(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		for _, data := range []string{"", strings.Repeat("data ", 1000)} {
			var digests []byte
			var err error
			for i, key := range [][]byte{nil, nil, []byte("key")} {
				digests, err = sdk.Hash(digests, abi.Hash(i+1), key, []byte(data))
				check(r, err)
			}
			r.sees(string(digests), props{"do": "hash", "key": "key", "data": data})
			for codec := abi.Gzip; codec <= abi.Zstd; codec++ {
				want, err := sdk.Compress(nil, codec, []byte(data))
				check(r, err)
				r.sees(string(want), props{"do": "compress", "codec": fmt.Sprint(uint32(codec)), "data": data})
			}
		}
		r.fails(props{"do": "hash", "key": strings.Repeat("k", 1<<17), "data": ""}, abi.Exhausted)
	})
}

func TestJSONAgreesWithGo(t *testing.T) {
	const seed, letters = `{"a": [1, -2.50e+3, true, false, null, {}], "\u00e9\ud83c\udf0a\n": "é\\\"/"}`, "\"\\{}[],:u0d8e.-+ \n\x00\xff"
	decode := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if !json.Valid([]byte(text)) || !utf8.ValidString(text) || decoder.Decode(&value) != nil {
			return "invalid"
		}
		return value
	}
	random, p := rand.New(rand.NewPCG(3, 4)), props{"do": "json"}
	texts := make([]string, 5000)
	for i := range texts {
		text := []byte(seed)
		for range 1 + random.IntN(2) {
			at := random.IntN(len(text))
			text = slices.Replace(text, at, at+random.IntN(2), []byte{letters[random.IntN(len(letters))]}[:random.IntN(2)]...)
		}
		texts[i], p[fmt.Sprintf("text.%04d", i)] = string(text), base64.StdEncoding.EncodeToString(text)
	}
	onEachEngine(t, func(r *rig) {
		saw, err := r.do(r.Context(), p)
		check(r, err)
		lines := strings.Split(saw, "\n")
		for i, text := range texts {
			if !reflect.DeepEqual(decode(lines[i]), decode(text)) {
				r.Fatalf("%q is read as %s", text, lines[i])
			}
		}
	})
}

// counter is a server that answers with the number of bytes that it got, once they have ended.
func (r *rig) counter(wrap func(net.Conn) net.Conn) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(r, err)
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			running.Go(func() {
				conn := wrap(conn)
				defer conn.Close()
				if count, err := io.Copy(io.Discard, conn); err == nil {
					_, _ = fmt.Fprint(conn, count)
				}
			})
		}
	})
	r.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	r.grants.Net = append(r.grants.Net, listener.Addr().String())
	return listener.Addr().String()
}

func TestSockets(t *testing.T) {
	ca := certs.NewCA()
	server, client := ca.Server(), ca.Client("probe")
	pair, err := tls.X509KeyPair([]byte(server.Certificate), []byte(server.Key))
	check(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"probe"}}
	mutual := config.Clone()
	mutual.ClientAuth, mutual.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	mutual.ClientCAs.AppendCertsFromPEM([]byte(ca.PEM))

	onEachEngine(t, func(r *rig) {
		plain := r.counter(func(conn net.Conn) net.Conn { return conn })
		secure := r.counter(func(conn net.Conn) net.Conn { return tls.Server(conn, config) })
		upgraded := r.counter(func(conn net.Conn) net.Conn {
			_, _ = bufio.NewReader(io.LimitReader(conn, 4)).ReadString('\n')
			return tls.Server(conn, mutual)
		})
		r.sees("9000000 "+plain+" None true", props{"do": "talk", "address": plain, "size": "9000000"})
		r.sees("900000 "+secure+` Some("probe") true`, props{"do": "talk", "address": secure, "size": "900000", "ca": ca.PEM})
		r.sees("5 "+upgraded+` Some("probe") true`, props{
			"do": "talk", "address": upgraded, "size": "5", "ca": ca.PEM, "upgrade": "", "certificate": client.Certificate, "key": client.Key,
		})
		r.fails(props{"do": "talk", "address": plain, "impatient": "10"}, abi.OutcomeUnknown, plain, "timed out")
		r.fails(props{"do": "talk", "address": secure, "ca": certs.NewCA().PEM}, abi.InvalidConfig, "certificate")
		r.grants.Net = nil
		r.fails(props{"do": "talk", "address": plain}, abi.Denied, "--allow-net")
	})
}
