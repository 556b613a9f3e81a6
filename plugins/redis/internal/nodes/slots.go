package nodes

import (
	"bytes"
	"context"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
)

const slotCount = 16384

// crcTable is that of CRC-16/XMODEM, by which a cluster places keys.
var crcTable = func() (table [256]uint16) {
	for i := range table {
		crc := uint16(i) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
		table[i] = crc
	}
	return table
}()

// Slot returns a key's place in a cluster. If the key has text in its first braces, only that counts.
func Slot(key []byte) int {
	if open := bytes.IndexByte(key, '{'); open >= 0 {
		if size := bytes.IndexByte(key[open+1:], '}'); size > 0 {
			key = key[open+1:][:size]
		}
	}
	var crc uint16
	for _, b := range key {
		crc = crc<<8 ^ crcTable[byte(crc>>8)^b]
	}
	return int(crc % slotCount)
}

// readSlots takes the owners from the first node that can say, trying the given addresses first.
func (s *Set) readSlots(ctx context.Context) (first error) {
	addresses := slices.Clone(s.options.Addresses)
	for _, address := range slices.Sorted(maps.Keys(s.nodes)) {
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	for _, address := range addresses {
		err := s.readSlotsFrom(ctx, s.node(address))
		if err == nil || abi.KindOf(err) != abi.Retryable {
			return err
		} else if first == nil {
			first = err
		}
	}
	return first
}

func (s *Set) readSlotsFrom(ctx context.Context, n *node) error {
	if err := n.ping(ctx); err != nil {
		return err
	}
	ranges, err := n.client.Do(ctx, "cluster", "slots").Slice()
	if err != nil {
		n.close()
		if strings.Contains(err.Error(), "cluster support disabled") {
			return abi.Errorf(abi.InvalidConfig, "Redis at %s is not a cluster; give redis.url as one URL, not as an array", n.address)
		}
		return abi.Errorf(kindOf(err), "cannot read the cluster's slots from %s: %s", n.address, describe(err))
	}
	clear(s.owners)
	for _, item := range ranges {
		from, to, host, port := parseRange(item)
		if from < 0 || from > to || to >= slotCount {
			return abi.Errorf(abi.Fatal, "cannot read the cluster's slots from %s: the reply has %.200v", n.address, item)
		}
		owner := s.nodeSeenFrom(n, host, strconv.FormatInt(port, 10))
		for slot := from; slot <= to; slot++ {
			s.owners[slot] = owner
		}
	}
	return nil
}

// parseRange gives a negative from for anything but an item of CLUSTER SLOTS.
func parseRange(item any) (from, to int64, host string, port int64) {
	fields, _ := item.([]any)
	if len(fields) < 3 {
		return -1, 0, "", 0
	}
	primary, _ := fields[2].([]any)
	from, hasFrom := fields[0].(int64)
	to, hasTo := fields[1].(int64)
	if !hasFrom || !hasTo || len(primary) < 2 {
		return -1, 0, "", 0
	}
	host, _ = primary[0].(string)
	port, _ = primary[1].(int64)
	return from, to, host, port
}

// nodeSeenFrom takes a missing host for that of the node which named it.
func (s *Set) nodeSeenFrom(n *node, host, port string) *node {
	if host == "" || host == "?" {
		host, _, _ = net.SplitHostPort(n.address)
	}
	return s.node(net.JoinHostPort(host, port))
}

// redirected returns the node that a MOVED or ASK reply of n names, in its last word.
func (s *Set) redirected(n *node, reply error) *node {
	text := reply.Error()
	address := text[strings.LastIndexByte(text, ' ')+1:]
	colon := strings.LastIndexByte(address, ':')
	return s.nodeSeenFrom(n, strings.Trim(address[:max(colon, 0)], "[]"), address[colon+1:])
}

// chooseProbe finds a new key that the node takes: in a slot of its own, or else in that of a key that it is importing.
func (s *Set) chooseProbe(n *node, importing []byte) {
	n.askProbe = s.options.Cluster && !slices.Contains(s.owners, n)
	for key, wanted := []byte(nil), Slot(importing); ; {
		key = strconv.AppendUint(append(key[:0], "sinkhost:wait:"...), rand.Uint64(), 36)
		if slot := Slot(key); !s.options.Cluster || s.owners[slot] == n || n.askProbe && slot == wanted {
			n.probe = string(key)
			return
		}
	}
}
