//go:build cgo

package compat

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/rig"
)

// peer is the server that abi1.wat tells about each file. It answers only if the digests and the compressed forms
// are right.
type peer struct {
	address, ca string
	tls         *tls.Config
	// The rows that it was told of, over connections that began with TLS and that began without.
	direct, upgraded atomic.Int64
}

// startPeer passes complain whatever is wrong with a connection.
func startPeer(t *testing.T, complain func(...any)) *peer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	ca := certs.NewCA()
	pair := ca.Server()
	certificate, err := tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key))
	rig.Must(t, err)
	p := &peer{address: listener.Addr().String(), ca: ca.PEM, tls: &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"abi1"}}}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				if err := p.serve(conn); err != nil {
					complain("the peer:", err)
				}
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return p
}

type buffered struct {
	net.Conn
	reader *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.reader.Read(p) }

func (p *peer) serve(plain net.Conn) error {
	reader, told := bufio.NewReader(plain), &p.direct
	if first, err := reader.Peek(1); err != nil {
		return err
	} else if first[0] == 'S' {
		told = &p.upgraded
		if _, err := io.CopyN(plain, reader, 1); err != nil {
			return err
		}
	}
	conn := tls.Server(buffered{plain, reader}, p.tls)
	defer conn.Close()
	stream, err := io.ReadAll(conn)
	if err != nil {
		return err
	}
	var frames [][]byte
	for len(stream) >= 4 {
		end := min(4+int(binary.LittleEndian.Uint32(stream)), len(stream))
		frames, stream = append(frames, stream[4:end]), stream[end:]
	}
	if len(frames) != 8 {
		return fmt.Errorf("got %d frames", len(frames))
	}
	var written struct{ Rows int64 }
	if err := errors.Join(json.Unmarshal(frames[0], &written), checkDigests(frames[0], frames[1:4]), checkCompressed(frames[0], frames[4:])); err != nil {
		return err
	}
	told.Add(written.Rows)
	_, err = conn.Write([]byte("K"))
	return err
}

func checkDigests(message []byte, digests [][]byte) error {
	sum, mac := sha256.Sum256(message), hmac.New(sha256.New, []byte("abcdef"))
	mac.Write(message)
	crc := binary.BigEndian.AppendUint32(nil, crc32.Checksum(message, crc32.MakeTable(crc32.Castagnoli)))
	for n, want := range [][]byte{crc, sum[:], mac.Sum(nil)} {
		if !bytes.Equal(digests[n], want) {
			return fmt.Errorf("algorithm %d gave %x, not %x", n+1, digests[n], want)
		}
	}
	return nil
}

func checkCompressed(message []byte, forms [][]byte) error {
	for n, expand := range []func([]byte) ([]byte, error){
		func(b []byte) ([]byte, error) {
			r, err := gzip.NewReader(bytes.NewReader(b))
			if err != nil {
				return nil, err
			}
			return io.ReadAll(r)
		},
		func(b []byte) ([]byte, error) { return snappy.Decode(nil, b) },
		func(b []byte) ([]byte, error) { return io.ReadAll(lz4.NewReader(bytes.NewReader(b))) },
		func(b []byte) ([]byte, error) { return zstd.DecodeTo(nil, b) },
	} {
		if got, err := expand(forms[n]); err != nil {
			return fmt.Errorf("codec %d: %w", n+1, err)
		} else if !bytes.Equal(got, message) {
			return fmt.Errorf("codec %d gave back %q", n+1, got)
		}
	}
	return nil
}
