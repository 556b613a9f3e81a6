package io.sinkhost.flink;

import java.util.List;
import java.util.Map;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** A sinkhost connector as the sink of a DataStream. In SQL, it is {@code 'connector' = 'sinkhost'}. */
public final class SinkhostSink {
    final Destination destination;
    private final RowType type;
    private final int[] key;

    /**
     * Has a host validate the sink.
     *
     * @param type the rows' columns
     * @param key the names of the key's columns, or none for an append-only sink
     * @param options as in a table's WITH clause
     * @throws ValidationException if the sink cannot be used, or no host answers
     */
    public SinkhostSink(RowType type, List<String> key, Map<String, String> options) {
        this.type = type;
        this.key = key.stream().mapToInt(type::getFieldIndex).toArray();
        for (String name : key) {
            if (type.getFieldIndex(name) < 0) {
                throw new ValidationException("the key's column \"" + name + "\" is not among " + type.getFieldNames());
            }
        }
        destination = new Destination(type, this.key, options);
    }

    /** Takes changes without their old rows, and adds those if the sink needs them. */
    DataStreamSink<RowData> appendUpserts(DataStream<RowData> upserts) {
        return append(destination.retracts() && key.length > 0 ? OldRows.add(upserts, type, new RowKey(type, key), destination.name()) : upserts);
    }

    /**
     * Ends a stream in this sink. Its uid is made of the sink's name, which ties savepoints to the sink and has Flink refuse two of
     * one name in a job, so leave that as it is.
     *
     * @param rows inserts, and with a key any changes, each key's in their order
     * @return the sink, to set its parallelism
     */
    public DataStreamSink<RowData> append(DataStream<RowData> rows) {
        return rows.sinkTo(new StagedSink(destination, type, key)).name("sinkhost " + destination.name()).uid("sinkhost " + destination.name());
    }
}
