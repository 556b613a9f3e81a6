package io.sinkhost.flink;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.Collection;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.CommitterInitContext;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SupportsCommitter;
import org.apache.flink.api.connector.sink2.SupportsWriterState;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.streaming.api.connector.sink2.CommittableMessage;
import org.apache.flink.streaming.api.connector.sink2.CommittableMessageTypeInfo;
import org.apache.flink.streaming.api.connector.sink2.SupportsPreCommitTopology;
import org.apache.flink.streaming.api.connector.sink2.SupportsPreWriteTopology;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** The topology: writers, each with its share of the keys, then one Gather, then the one committer that it sends to. */
final class StagedSink implements Sink<RowData>, SupportsWriterState<RowData, Staged>, SupportsCommitter<Staged>,
        SupportsPreWriteTopology<RowData>, SupportsPreCommitTopology<Staged, Staged> {
    private static final long serialVersionUID = 1;

    private final Destination destination;
    private final RowType type;
    private final int[] key;

    StagedSink(Destination destination, RowType type, int[] key) {
        this.destination = destination;
        this.type = type;
        this.key = key;
    }

    /** Takes only the partitioning of keyBy: a keyed operator would have batch mode sort each key's changes out of order. */
    @Override
    public DataStream<RowData> addPreWriteTopology(DataStream<RowData> rows) {
        if (key.length == 0) {
            return rows;
        }
        return new DataStream<>(rows.getExecutionEnvironment(), rows.keyBy(new RowKey(type, key), Types.INT).getTransformation());
    }

    @Override
    public Writer createWriter(WriterInitContext context) throws IOException {
        try {
            return new Writer(destination, type, key, context);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("interrupted while connecting to sinkhost");
        }
    }

    @Override
    public Writer restoreWriter(WriterInitContext context, Collection<Staged> state) throws IOException {
        return createWriter(context);
    }

    @Override
    public DataStream<CommittableMessage<Staged>> addPreCommitTopology(DataStream<CommittableMessage<Staged>> reports) {
        return reports.global()
                .transform("Gather", CommittableMessageTypeInfo.of(Staged.Serializer::new), new Gather(destination))
                .uid("gather").setParallelism(1).setMaxParallelism(1)
                .global();
    }

    @Override
    public Committer<Staged> createCommitter(CommitterInitContext context) {
        return new StagedCommitter(destination, context);
    }

    @Override
    public SimpleVersionedSerializer<Staged> getWriterStateSerializer() {
        return new Staged.Serializer();
    }

    @Override
    public SimpleVersionedSerializer<Staged> getWriteResultSerializer() {
        return new Staged.Serializer();
    }

    @Override
    public SimpleVersionedSerializer<Staged> getCommittableSerializer() {
        return new Staged.Serializer();
    }
}
