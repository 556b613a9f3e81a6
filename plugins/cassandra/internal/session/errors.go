package session

import (
	"errors"
	"slices"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sinkhost/sinkhost/abi"
)

// code returns the code of the server's error, or -1 if the error is another.
func code(err error) int {
	if answer, ok := errors.AsType[gocql.RequestError](err); ok {
		return answer.Code()
	}
	return -1
}

// Answered reports whether the error came from a node, over a connection that still works.
func Answered(err error) bool { return code(err) >= 0 }

// Invalid reports whether the server refused a request, before applying any of it, for what it holds.
func Invalid(err error) bool {
	return code(err) == gocql.ErrCodeInvalid && abi.KindOf(Explain(err)) == abi.TargetMismatch
}

// Explain gives a request's error, which may be nil, a kind.
func Explain(err error) error {
	if _, explained := errors.AsType[*abi.Error](err); err == nil || explained {
		return err
	}
	kind := abi.OutcomeUnknown
	switch code(err) {
	case gocql.ErrCodeUnauthorized, gocql.ErrCodeInvalid, gocql.ErrCodeConfig:
		if kind = abi.TargetMismatch; passes(err) {
			kind = abi.Retryable
		}
	case gocql.ErrCodeSyntax:
		kind = abi.Fatal
	}
	return abi.Errorf(kind, "%w", err)
}

// passes recognizes the troubles of a cluster that come under the code of a client's mistake. A node that
// lacks a table or a column may be behind the others; if not, the next look at the catalog says so.
func passes(err error) bool {
	text := err.Error()
	return strings.Contains(text, "disk usage exceeds") || strings.HasSuffix(text, " does not exist") ||
		slices.ContainsFunc([]string{"Unable to perform auth", "Undefined column name", "Unknown identifier", "unconfigured table"},
			func(start string) bool { return strings.HasPrefix(text, start) })
}

func explainConnect(address string, err error) error {
	_, dialing := errors.AsType[*abi.Error](err)
	switch text := err.Error(); {
	case code(err) == gocql.ErrCodeCredentials && !passes(err), strings.HasPrefix(text, "authentication required"):
		return abi.Errorf(abi.InvalidConfig, `%s refused the login: %w; check "cassandra.username" and "cassandra.password"`, address, err)
	case dialing:
		return err
	default:
		return abi.Errorf(abi.Retryable, "cannot connect to %s: %w", address, err)
	}
}
