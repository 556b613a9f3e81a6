package io.sinkhost.flink;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.ProviderContext;
import org.apache.flink.table.connector.sink.DataStreamSinkProvider;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** Makes the sink of a table with {@code 'connector' = 'sinkhost'}. Flink finds it by itself. */
public final class SinkhostTableFactory implements DynamicTableSinkFactory {
    /** Is called by Flink. */
    public SinkhostTableFactory() {}

    @Override
    public String factoryIdentifier() {
        return "sinkhost";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Options.REQUIRED;
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Options.OPTIONAL;
    }

    @Override
    public DynamicTableSink createDynamicTableSink(Context context) {
        Map<String, String> options = new HashMap<>(context.getCatalogTable().getOptions());
        Optional<Integer> parallelism = Configuration.fromMap(options).getOptional(FactoryUtil.SINK_PARALLELISM);
        options.remove(FactoryUtil.SINK_PARALLELISM.key());
        RowType type = (RowType) context.getPhysicalRowDataType().getLogicalType();
        List<String> key = Arrays.stream(context.getPrimaryKeyIndexes()).mapToObj(type.getFieldNames()::get).toList();
        return new TableSink(type, key, options, parallelism);
    }

    /** It asks the host only once Flink wants the plan, since Flink prints every option beside an error of the factory. */
    private static final class TableSink implements DynamicTableSink {
        private final RowType type;
        private final List<String> key;
        private final Map<String, String> options;
        private final Optional<Integer> parallelism;
        private SinkhostSink sink;

        TableSink(RowType type, List<String> key, Map<String, String> options, Optional<Integer> parallelism) {
            this.type = type;
            this.key = key;
            this.options = options;
            this.parallelism = parallelism;
        }

        private SinkhostSink sink() {
            if (sink == null) {
                sink = new SinkhostSink(type, key, options);
            }
            return sink;
        }

        @Override
        public ChangelogMode getChangelogMode(ChangelogMode requested) {
            if (sink().destination.appendOnly()) {
                return ChangelogMode.insertOnly();
            }
            ChangelogMode.Builder mode = ChangelogMode.newBuilder();
            requested.getContainedKinds().stream().filter(kind -> kind != RowKind.UPDATE_BEFORE).forEach(mode::addContainedKind);
            return mode.build();
        }

        @Override
        public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
            return new DataStreamSinkProvider() {
                @Override
                public DataStreamSink<?> consumeDataStream(ProviderContext provider, DataStream<RowData> rows) {
                    DataStreamSink<RowData> end = context.isBounded() ? sink().append(rows) : sink().appendUpserts(rows); // a batch has only inserts
                    parallelism.ifPresent(end::setParallelism);
                    return end;
                }

                @Override
                public Optional<Integer> getParallelism() {
                    return parallelism;
                }
            };
        }

        @Override
        public DynamicTableSink copy() {
            TableSink copy = new TableSink(type, key, options, parallelism);
            copy.sink = sink;
            return copy;
        }

        @Override
        public String asSummaryString() {
            return "sinkhost";
        }
    }
}
