package client

import (
	"context"
	"fmt"

	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// Coordinator publishes what a sink's writers have staged. It is for one goroutine at a time.
type Coordinator struct {
	stream stream[coordinatorRequest, coordinatorResponse]
}

type (
	coordinatorRequest  = pb.SinkCoordinatorStreamRequest
	coordinatorResponse = pb.SinkCoordinatorStreamResponse
)

// OpenCoordinator starts the sink's coordinator, which takes over from any earlier one. The context
// governs its whole life: cancelling it breaks the stream and ends any wait.
func (c *Client) OpenCoordinator(ctx context.Context, sink Sink) (*Coordinator, error) {
	param, err := sink.param()
	if err != nil {
		return nil, err
	}
	co := &Coordinator{}
	isAnswer := func(r *coordinatorResponse) bool { return r.GetStart() != nil || r.GetCommit() != nil }
	if err := co.stream.open(ctx, c.service.SinkCoordinatorStream, isAnswer); err != nil {
		return nil, err
	}
	request := &coordinatorRequest{Request: &pb.SinkCoordinatorStreamRequest_Start{
		Start: &pb.SinkCoordinatorStreamRequest_StartCoordinator{Param: param},
	}}
	if err := co.stream.start(request, func(r *coordinatorResponse) bool { return r.GetStart() != nil }); err != nil {
		return nil, err
	}
	return co, nil
}

// LastCommitted returns the sink's last committed epoch as of when the coordinator was opened; ok is
// false if there was none.
func (c *Coordinator) LastCommitted() (epoch uint64, ok bool) {
	return c.stream.lastCommitted, c.stream.anyCommitted
}

// Commit publishes an epoch and waits until it is visible. It needs the metadata of every writer's
// checkpoints since the last commit. After an error the outcome is unknown: repeat the same commit
// on a new coordinator, which is safe.
func (c *Coordinator) Commit(epoch uint64, metadata ...Metadata) error {
	commit := &pb.SinkCoordinatorStreamRequest_CommitMetadata{Epoch: epoch}
	for _, m := range metadata {
		commit.Metadata = append(commit.Metadata, &pb.SinkMetadata{
			Metadata: &pb.SinkMetadata_Serialized{Serialized: &pb.SinkMetadata_SerializedMetadata{Metadata: m}},
		})
	}
	answer, err := c.stream.call(&coordinatorRequest{Request: &pb.SinkCoordinatorStreamRequest_Commit{Commit: commit}})
	if err != nil {
		return err
	}
	if done := answer.GetCommit(); done == nil || done.GetEpoch() != epoch {
		return c.stream.abort(violation(fmt.Sprintf("did not answer commit %d with a commit of that epoch", epoch)))
	}
	return nil
}

// Close ends the stream, waits for the host, and returns the stream's error, if any. It may be
// called more than once.
func (c *Coordinator) Close() error { return c.stream.close() }
