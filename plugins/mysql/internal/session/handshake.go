package session

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

const (
	headerSize = 4
	// maxLoginPacket is far above a greeting or an RSA key, and keeps a peer of another protocol from
	// being read as a packet of megabytes.
	maxLoginPacket = 1 << 16
	// sslRequestSize is how much of a login packet makes up the request for TLS.
	sslRequestSize = 32

	capabilityLocalFiles = 1 << 7
	capabilitySSL        = 1 << 11

	packetOK    = 0x00
	packetError = 0xff
)

var errNotMySQL = errors.New("the peer does not speak MySQL's protocol")

// loginConn lets the host do TLS under a driver that believes the connection to be plain. It sends the
// request for TLS ahead of the driver's login packet. That request takes a sequence number, so until the
// login ends, the numbers on the wire are one higher than the driver's.
type loginConn struct {
	net.Conn
	ctx context.Context
	// tls is nil for a plain connection.
	tls *abi.TLS
	// unread is the rest of a packet that the driver has yet to get.
	unread         []byte
	answered, done bool
	// tlsErr keeps the kind of a failed TLS handshake, which the driver drops.
	tlsErr error
}

// greet reads the server's first packet, keeps it for the driver, and reports whether it offers TLS. The
// packet may also be the server's refusal, which the driver decodes.
func (c *loginConn) greet() (offersTLS, refused bool, err error) {
	if c.unread, err = c.readPacket(); err != nil {
		return false, false, err
	}
	payload := c.unread[headerSize:]
	if payload[0] == packetError {
		return false, true, nil
	}
	const beforeCapabilities = 4 + 8 + 1 // connection id, scramble, filler
	_, rest, _ := bytes.Cut(payload[1:], []byte{0})
	if len(rest) < beforeCapabilities+2 {
		return false, false, errNotMySQL
	}
	return binary.LittleEndian.Uint16(rest[beforeCapabilities:])&capabilitySSL != 0, false, nil
}

func (c *loginConn) readPacket() ([]byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(c.Conn, header[:]); err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint32(header[:]) & 0xffffff)
	if size == 0 || size > maxLoginPacket {
		return nil, errNotMySQL
	}
	packet := append(header[:], make([]byte, size)...)
	_, err := io.ReadFull(c.Conn, packet[headerSize:])
	return packet, err
}

func (c *loginConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		if c.done {
			return c.Conn.Read(p)
		}
		packet, err := c.readPacket()
		if err != nil {
			return 0, err
		}
		packet[3]--
		c.unread, c.done = packet, packet[headerSize] == packetOK || packet[headerSize] == packetError
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// Write relies on the driver to write each packet of a login in one call.
func (c *loginConn) Write(p []byte) (int, error) {
	if c.done {
		return c.Conn.Write(p)
	}
	packet := slices.Clone(p)
	if !c.answered {
		c.answered, c.done = true, c.tls == nil
		if err := c.answer(packet); err != nil {
			return 0, err
		}
	}
	if c.tls != nil {
		packet[3]++
	}
	return c.Conn.Write(packet)
}

// answer sets the capabilities in the driver's login packet, and starts TLS if that is wanted.
func (c *loginConn) answer(login []byte) error {
	if len(login) < headerSize+sslRequestSize {
		return errNotMySQL
	}
	capabilities := binary.LittleEndian.Uint32(login[headerSize:]) &^ capabilityLocalFiles
	if c.tls != nil {
		capabilities |= capabilitySSL
	}
	binary.LittleEndian.PutUint32(login[headerSize:], capabilities)
	if c.tls == nil {
		return nil
	}
	request := append([]byte{sslRequestSize, 0, 0, login[3]}, login[headerSize:][:sslRequestSize]...)
	if _, err := c.Conn.Write(request); err != nil {
		return err
	}
	c.tlsErr = sdk.StartTLS(c.ctx, c.Conn, *c.tls)
	return c.tlsErr
}
