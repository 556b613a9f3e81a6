package io.sinkhost.flink;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;
import org.apache.flink.util.Collector;

/**
 * Turns upserts into changes that carry their old rows.
 *
 * <p>Flink's planner would send those itself to a sink that asks for them, but then leaves each key's changes in any order: after a join on
 * another column, an update's old row can follow its new one, and remove it.
 */
final class OldRows extends KeyedProcessFunction<Integer, RowData, RowData> {
    private static final long serialVersionUID = 1;

    private final RowType type;
    private final RowKey key;
    private transient RowDataSerializer copier;
    /** The last row of each key with this hash. It is stored, so RowKey's hashes must stay as they are. */
    private transient ValueState<List<RowData>> state;

    private OldRows(RowType type, RowKey key) {
        this.type = type;
        this.key = key;
    }

    static DataStream<RowData> add(DataStream<RowData> upserts, RowType type, RowKey key, String sinkName) {
        return upserts.keyBy(key, Types.INT).process(new OldRows(type, key), InternalTypeInfo.of(type)).name("Old rows").uid("old rows of sinkhost " + sinkName);
    }

    @Override
    public void open(OpenContext context) {
        copier = new RowDataSerializer(type);
        state = getRuntimeContext().getState(new ValueStateDescriptor<>("rows-v1", Types.LIST(InternalTypeInfo.of(type))));
    }

    @Override
    public void processElement(RowData row, Context context, Collector<RowData> out) throws Exception {
        List<Object> own = key.of(row);
        List<RowData> stored = state.value();
        List<RowData> kept = new ArrayList<>();
        RowData old = null;
        for (RowData other : stored == null ? List.<RowData>of() : stored) {
            if (key.of(other).equals(own)) {
                old = other;
            } else {
                kept.add(other);
            }
        }
        RowKind kind = row.getRowKind();
        if (kind == RowKind.DELETE || kind == RowKind.UPDATE_BEFORE) { // a filter, or a plan that other sinks share, sends the second unasked
            out.collect(as(kind, old == null ? row : old));
        } else {
            kept.add(copier.copy(row));
            if (old != null) {
                out.collect(as(RowKind.UPDATE_BEFORE, old));
            }
            out.collect(as(old == null ? kind : RowKind.UPDATE_AFTER, row));
        }
        state.update(kept.isEmpty() ? null : kept);
    }

    private RowData as(RowKind kind, RowData row) {
        RowData copy = copier.copy(row);
        copy.setRowKind(kind);
        return copy;
    }
}
