// Package randomid makes the ids of timelines, stages and attempts.
package randomid

import (
	"crypto/rand"
	"encoding/hex"
)

// New returns 128 random bits as 32 lower-case hex digits.
func New() string {
	var bits [16]byte
	_, _ = rand.Read(bits[:]) // crypto/rand never fails
	return hex.EncodeToString(bits[:])
}
