package io.sinkhost.flink;

import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.CommitterInitContext;
import org.apache.flink.api.connector.sink2.CommittingSinkWriter;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.StatefulSinkWriter;
import org.apache.flink.api.connector.sink2.SupportsCommitter;
import org.apache.flink.api.connector.sink2.SupportsWriterState;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.streaming.api.connector.sink2.CommittableMessage;
import org.apache.flink.streaming.api.connector.sink2.SupportsPreCommitTopology;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarCharType;

/** The sink with rows of one text, since Flink's suite needs records that it can sort. */
final class TextSink implements Sink<String>, SupportsWriterState<String, Staged>, SupportsCommitter<Staged>, SupportsPreCommitTopology<Staged, Staged> {
    private static final long serialVersionUID = 1;

    private final StagedSink sink;

    TextSink(Map<String, String> options) {
        RowType type = RowType.of(VarCharType.STRING_TYPE);
        sink = new StagedSink(new Destination(type, new int[0], options), type, new int[0]);
    }

    private record TextWriter(Writer writer) implements StatefulSinkWriter<String, Staged>, CommittingSinkWriter<String, Staged> {
        @Override
        public void write(String text, Context context) throws IOException, InterruptedException {
            writer.write(GenericRowData.of(StringData.fromString(text)), context);
        }

        @Override
        public void flush(boolean endOfInput) throws IOException, InterruptedException {
            writer.flush(endOfInput);
        }

        @Override
        public Collection<Staged> prepareCommit() throws IOException, InterruptedException {
            return writer.prepareCommit();
        }

        @Override
        public List<Staged> snapshotState(long checkpointId) {
            return writer.snapshotState(checkpointId);
        }

        @Override
        public void close() {
            writer.close();
        }
    }

    @Override
    public StatefulSinkWriter<String, Staged> createWriter(WriterInitContext context) throws IOException {
        return new TextWriter(sink.createWriter(context));
    }

    @Override
    public StatefulSinkWriter<String, Staged> restoreWriter(WriterInitContext context, Collection<Staged> state) throws IOException {
        return new TextWriter(sink.restoreWriter(context, state));
    }

    /** The suite gives the sink no uid, and then its operators may have none. */
    @Override
    public DataStream<CommittableMessage<Staged>> addPreCommitTopology(DataStream<CommittableMessage<Staged>> reports) {
        DataStream<CommittableMessage<Staged>> gathered = sink.addPreCommitTopology(reports);
        gathered.getTransformation().getInputs().get(0).setUid(null);
        return gathered;
    }

    @Override
    public Committer<Staged> createCommitter(CommitterInitContext context) {
        return sink.createCommitter(context);
    }

    @Override
    public SimpleVersionedSerializer<Staged> getWriterStateSerializer() {
        return sink.getWriterStateSerializer();
    }

    @Override
    public SimpleVersionedSerializer<Staged> getWriteResultSerializer() {
        return sink.getWriteResultSerializer();
    }

    @Override
    public SimpleVersionedSerializer<Staged> getCommittableSerializer() {
        return sink.getCommittableSerializer();
    }
}
