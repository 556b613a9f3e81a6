package nodes

import (
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sinkhost/sinkhost/abi"
)

// code returns the first word of an error reply, such as "MOVED"; or "" if err is none.
func code(err error) string {
	reply, ok := errors.AsType[redis.Error](err)
	if !ok {
		return ""
	}
	// A transaction that is refused only at its end has the true code further on.
	word, _, _ := strings.Cut(strings.TrimPrefix(reply.Error(), "EXECABORT Transaction discarded because of: "), " ")
	return word
}

// kindOf is for a failure that is known to have changed nothing.
func kindOf(err error) abi.ErrorKind {
	if known, ok := errors.AsType[*abi.Error](err); ok {
		return known.Kind
	}
	switch code(err) {
	case "", "LOADING", "BUSY", "OOM", "MISCONF", "READONLY", "NOREPLICAS", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK":
		return abi.Retryable
	case "NOAUTH", "WRONGPASS", "DENIED":
		return abi.InvalidConfig
	case "NOPERM", "WRONGTYPE", "CROSSSLOT":
		return abi.TargetMismatch
	}
	switch message := err.Error(); {
	case strings.Contains(message, "max number of clients"):
		return abi.Retryable
	case strings.Contains(message, "unknown command"):
		return abi.TargetMismatch
	}
	return abi.Fatal
}

// describe leaves out the arguments that the server quotes of an unknown command, which may be a password.
func describe(err error) string {
	message, _, _ := strings.Cut(err.Error(), ", with args beginning with")
	return message
}
