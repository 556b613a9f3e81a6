package abi

import (
	"errors"
	"fmt"
)

// ErrorKind tells the host what a failure means, and so whether trying again can help.
type ErrorKind string

// The kinds of failure. A host treats one that it does not know as Fatal.
const (
	// InvalidConfig is a missing or wrong property.
	InvalidConfig ErrorKind = "invalid_config"
	// TargetMismatch is a target that does not fit the sink: a missing table, column or privilege.
	TargetMismatch ErrorKind = "target_mismatch"
	// BadData is a value or a row that the target cannot hold.
	BadData ErrorKind = "bad_data"
	// Denied is an address or a folder that the operator has not granted.
	Denied ErrorKind = "denied"
	// Exhausted is a limit of the sandbox that was reached.
	Exhausted ErrorKind = "exhausted"
	// Retryable is a passing failure after which the call is known to have changed nothing visible.
	Retryable ErrorKind = "retryable"
	// OutcomeUnknown is a passing failure after which the call may or may not have taken effect.
	OutcomeUnknown ErrorKind = "outcome_unknown"
	// Fenced means that a newer coordinator has taken over.
	Fenced ErrorKind = "fenced"
	// Unsupported is how sink_read says that it cannot read this target. From any other export it is Fatal.
	Unsupported ErrorKind = "unsupported"
	// Fatal is everything else.
	Fatal ErrorKind = "fatal"
)

// Error is a failure as it crosses the sandbox boundary, in either direction.
type Error struct {
	Kind    ErrorKind `json:"kind"`
	Message string    `json:"message"`
	cause   error
}

// Errorf returns an Error of a kind. It wraps like fmt.Errorf, and its kind hides a wrapped one.
func Errorf(kind ErrorKind, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return &Error{Kind: kind, Message: cause.Error(), cause: cause}
}

func (e *Error) Error() string { return e.Message }

// Unwrap gives access to the errors that Errorf wrapped.
func (e *Error) Unwrap() error { return e.cause }

// KindOf returns the kind of the first Error in err's chain, or Fatal if there is none.
func KindOf(err error) ErrorKind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Fatal
}
