package io.sinkhost.flink;

import com.google.protobuf.ByteString;
import io.sinkhost.flink.wire.ConnectorServiceGrpc;
import io.sinkhost.flink.wire.SinkCoordinatorStreamRequest;
import io.sinkhost.flink.wire.SinkCoordinatorStreamResponse;
import io.sinkhost.flink.wire.SinkMetadata;
import java.io.IOException;
import java.util.List;

/** The sink's SinkCoordinatorStream, at whichever host answers. A commit is safe to repeat, so any of them may finish it. */
final class Coordinator implements AutoCloseable {
    private final Destination destination;
    private Call<SinkCoordinatorStreamRequest, SinkCoordinatorStreamResponse> stream;
    private long lastCommitted;

    Coordinator(Destination destination) {
        this.destination = destination;
    }

    /** Spreads the coordinators of many sinks over the hosts. */
    private <T> T failingOver(Hosts.Attempt<T> attempt) throws IOException, InterruptedException {
        return destination.hosts.failingOver(destination.name().hashCode() >>> 8, address -> {
            if (stream == null || stream.ended()) {
                close();
                var call = new Call<>(destination.hosts, address, ConnectorServiceGrpc.getSinkCoordinatorStreamMethod(), answer -> true);
                call.begin(SinkCoordinatorStreamRequest.newBuilder().setStart(SinkCoordinatorStreamRequest.StartCoordinator.newBuilder().setParam(destination.param)).build(), false);
                stream = call;
                lastCommitted = call.lastCommitted();
            }
            return attempt.at(address);
        });
    }

    /** The host has finished any commit that it had begun before it answers. */
    long lastCommitted() throws IOException, InterruptedException {
        return failingOver(address -> lastCommitted);
    }

    void commit(long epoch, List<ByteString> metadata) throws IOException, InterruptedException {
        var commit = SinkCoordinatorStreamRequest.CommitMetadata.newBuilder().setEpoch(epoch);
        metadata.forEach(item -> commit.addMetadata(SinkMetadata.newBuilder().setSerialized(SinkMetadata.SerializedMetadata.newBuilder().setMetadata(item))));
        failingOver(address -> {
            stream.send(SinkCoordinatorStreamRequest.newBuilder().setCommit(commit).build());
            return stream.receive();
        });
        lastCommitted = Math.max(lastCommitted, epoch);
    }

    @Override
    public void close() {
        if (stream != null) {
            stream.close();
            stream = null;
        }
    }
}
