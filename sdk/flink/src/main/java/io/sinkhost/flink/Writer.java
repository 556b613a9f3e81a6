package io.sinkhost.flink;

import com.google.protobuf.ByteString;
import io.sinkhost.flink.wire.ConnectorServiceGrpc;
import io.sinkhost.flink.wire.Op;
import io.sinkhost.flink.wire.SinkWriterStreamRequest;
import io.sinkhost.flink.wire.SinkWriterStreamResponse;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.connector.sink2.CommittingSinkWriter;
import org.apache.flink.api.connector.sink2.StatefulSinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.metrics.groups.SinkWriterMetricGroup;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** One subtask's SinkWriterStream. If that breaks while it holds rows, the task fails and Flink sends them again. */
final class Writer implements StatefulSinkWriter<RowData, Staged>, CommittingSinkWriter<RowData, Staged> {
    private static final int CHUNK_ROWS = 4096;
    private static final int CHUNK_BYTES = 1 << 20;

    private final Destination destination;
    private final int subtask;
    private final SinkWriterMetricGroup metrics;
    private final ChunkWriter chunk;
    private final RowKey key;
    private final boolean retracts;
    private final long base;

    private Call<SinkWriterStreamRequest, SinkWriterStreamResponse> stream;
    /** That of the open span, which has sent this many batches. */
    private long epoch;
    private long batches;
    /** The key of the chunk's last row, if that is the old half of an update. */
    private List<Object> updated;
    private volatile long sendMillis;

    Writer(Destination destination, RowType type, int[] key, WriterInitContext context) throws IOException, InterruptedException {
        this.destination = destination;
        this.key = new RowKey(type, key);
        retracts = destination.retracts();
        subtask = context.getTaskInfo().getIndexOfThisSubtask();
        chunk = new ChunkWriter(type);
        metrics = context.metricGroup();
        metrics.setCurrentSendTimeGauge(() -> sendMillis);
        connect();
        long restored = context.getRestoredCheckpointId().orElse(0);
        base = Epochs.base(stream.lastCommitted(), restored);
        epoch = Epochs.after(base, restored);
    }

    private void connect() throws IOException, InterruptedException {
        close();
        var start = SinkWriterStreamRequest.newBuilder().setStart(SinkWriterStreamRequest.StartSink.newBuilder().setSinkParam(destination.param)).build();
        stream = destination.hosts.failingOver(subtask, address -> {
            var call = new Call<>(destination.hosts, address, ConnectorServiceGrpc.getSinkWriterStreamMethod(), answer -> !answer.hasBatch());
            call.begin(start, false);
            return call;
        });
    }

    @Override
    public void write(RowData row, Context context) throws IOException, InterruptedException {
        RowKind kind = row.getRowKind();
        Op op = kind == RowKind.INSERT ? Op.INSERT : Op.DELETE;
        // An old half is a delete until its new half follows: the shuffle parts those of an update that changes the key.
        boolean paired = kind == RowKind.UPDATE_AFTER && updated != null && updated.equals(key.of(row));
        if (paired) {
            chunk.amend(Op.UPDATE_DELETE);
        }
        if (kind == RowKind.UPDATE_AFTER) {
            op = paired || !retracts ? Op.UPDATE_INSERT : Op.INSERT;
        }
        if (!paired && (chunk.rows() >= CHUNK_ROWS || chunk.bytes() >= CHUNK_BYTES)) {
            sendChunk();
        }
        updated = kind == RowKind.UPDATE_BEFORE ? key.of(row) : null;
        try {
            chunk.append(op, row);
        } catch (IllegalArgumentException e) {
            metrics.getNumRecordsSendErrorsCounter().inc();
            throw new IOException("sink \"" + destination.name() + "\": " + e.getMessage(), e);
        }
    }

    private void sendChunk() throws IOException, InterruptedException {
        int rows = chunk.rows();
        ByteString payload = chunk.finish();
        long began = System.nanoTime();
        try {
            if (batches == 0 && stream.ended()) { // it held no rows
                connect();
            }
            stream.send(SinkWriterStreamRequest.newBuilder().setWriteBatch(SinkWriterStreamRequest.WriteBatch.newBuilder().setEpoch(epoch).setBatchId(++batches)
                    .setStreamChunkPayload(SinkWriterStreamRequest.WriteBatch.StreamChunkPayload.newBuilder().setBinaryData(payload))).build());
        } catch (IOException e) {
            metrics.getNumRecordsSendErrorsCounter().inc(rows);
            throw e;
        }
        sendMillis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - began);
        metrics.getNumRecordsSendCounter().inc(rows);
        metrics.getNumBytesSendCounter().inc(payload.size());
    }

    @Override
    public void flush(boolean endOfInput) throws IOException, InterruptedException {
        updated = null;
        if (chunk.rows() > 0) {
            sendChunk();
        }
    }

    /** An idle writer reports too, so that Gather sees its base, but does not trouble the host. */
    @Override
    public Collection<Staged> prepareCommit() throws IOException, InterruptedException {
        if (batches == 0) {
            return List.of(new Staged(base, epoch, List.of()));
        }
        stream.send(SinkWriterStreamRequest.newBuilder().setBarrier(SinkWriterStreamRequest.Barrier.newBuilder().setEpoch(epoch).setIsCheckpoint(true)).build());
        SinkWriterStreamResponse answer = stream.receive();
        if (!answer.hasCommit() || answer.getCommit().getEpoch() != epoch) {
            throw new IOException("sink \"" + destination.name() + "\": the host answered the checkpoint of epoch " + epoch + " with " + answer);
        }
        batches = 0;
        return List.of(new Staged(base, epoch, List.of(answer.getCommit().getMetadata().getSerialized().getMetadata())));
    }

    /** The state is never read. Having one makes Flink tell every subtask, also a new one, which checkpoint it restores. */
    @Override
    public List<Staged> snapshotState(long checkpointId) {
        epoch = Epochs.after(base, checkpointId);
        return List.of(new Staged(base, epoch, List.of()));
    }

    @Override
    public void close() {
        if (stream != null) {
            stream.close();
        }
    }
}
