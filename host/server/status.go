package server

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/sink/coordinator"
	"github.com/sinkhost/sinkhost/host/tenant"
)

var kindCodes = map[abi.ErrorKind]codes.Code{
	abi.InvalidConfig:  codes.InvalidArgument,
	abi.BadData:        codes.InvalidArgument,
	abi.TargetMismatch: codes.FailedPrecondition,
	abi.Denied:         codes.PermissionDenied,
	abi.Exhausted:      codes.ResourceExhausted,
	abi.Retryable:      codes.Unavailable,
	abi.OutcomeUnknown: codes.Unavailable,
	abi.Fenced:         codes.Aborted,
}

var errShuttingDown = status.Error(codes.Unavailable, "sinkhost is shutting down")

func codeOf(err error) codes.Code {
	_, failedCommit := errors.AsType[*coordinator.Failure](err)
	switch kind := abi.KindOf(err); {
	case errors.Is(err, tenant.ErrUnauthenticated):
		return codes.Unauthenticated
	case failedCommit && kind != abi.Fenced && kind != abi.Exhausted:
		return codes.Internal
	case errors.Is(err, registry.ErrUnknown):
		return codes.Unimplemented
	case errors.Is(err, journal.ErrRefused):
		return codes.FailedPrecondition
	case kindCodes[kind] != codes.OK:
		return kindCodes[kind]
	}
	return codes.Internal
}

// validText returns a message that fits the 8 KiB of trailers that many clients accept, where a
// byte outside ASCII takes three.
func validText(err error) string {
	const longest = 2000
	text := err.Error()
	if len(text) > longest {
		text = text[:longest*3/4] + " … " + text[len(text)-longest/4:]
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// conclude logs how a stream ended and returns its status. The sink is nil before a start.
func (c call) conclude(ctx context.Context, role abi.Role, of *sink.Sink, err error) error {
	log := c.tenant.Log
	if of != nil {
		log = of.Log
	}
	if err == nil {
		log.Info("stream closed", "role", role)
		return nil
	}
	if cause := context.Cause(ctx); errors.Is(cause, tenant.ErrUnauthenticated) {
		err = cause
	}
	result, ok := status.FromError(err)
	if !ok {
		result = status.New(codeOf(err), validText(err))
	}
	if ctx.Err() != nil || errors.Is(err, errShuttingDown) {
		log.Info("stream interrupted", "role", role, "cause", result.Message())
		return result.Err()
	}
	log.Error("stream failed", "role", role, "code", result.Code().String(), "error", result.Message())
	if failure := errors.New(result.Message()); of != nil && of.Timeline != nil {
		of.Stats.Failed(failure)
	} else {
		c.host.Refuse(c.tenant.Name, failure)
	}
	return result.Err()
}
