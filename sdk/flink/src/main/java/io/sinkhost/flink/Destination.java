package io.sinkhost.flink;

import io.sinkhost.flink.wire.ConnectorServiceGrpc;
import io.sinkhost.flink.wire.SinkParam;
import io.sinkhost.flink.wire.SinkType;
import io.sinkhost.flink.wire.ValidateSinkRequest;
import io.sinkhost.flink.wire.ValidateSinkResponse;
import java.io.IOException;
import java.io.Serializable;
import java.util.Locale;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.RowType;

/** A sink that a host has validated, as every task is to open it. */
final class Destination implements Serializable {
    private static final long serialVersionUID = 1;
    private static final String MODE = "commit.mode";

    final Hosts hosts;
    final SinkParam param;
    final boolean allowOlderSavepoint;

    Destination(RowType type, int[] key, Map<String, String> given) {
        Configuration own = Options.own(given);
        hosts = new Hosts(own);
        allowOlderSavepoint = own.get(Options.ALLOW_OLDER_SAVEPOINT);
        if (given.containsKey("primary_key")) {
            throw new ValidationException("declare the key as the table's PRIMARY KEY, not as 'primary_key': Flink must know it to keep each key's changes in order");
        }
        SinkParam.Builder sink = SinkParam.newBuilder().setDbName("flink").setSinkName(own.get(Options.NAME))
                .setSinkType(key.length == 0 ? SinkType.SINK_TYPE_APPEND_ONLY : SinkType.SINK_TYPE_UPSERT);
        given.forEach((name, value) -> {
            if (!name.startsWith(Options.PREFIX)) {
                sink.putProperties(name, value);
            }
        });
        sink.putProperties("connector", own.get(Options.CONNECTOR));
        try {
            String guarantee = validate(sink.setTableSchema(ChunkWriter.schemaOf(type, key)).build());
            if (sink.getPropertiesOrDefault(MODE, "").isEmpty()) { // only the host's own word for it lowers the guarantee
                validate(sink.putProperties(MODE, "at-least-once".equals(guarantee) ? "local" : "coordinated").build());
            }
        } catch (IOException | IllegalArgumentException e) {
            throw new ValidationException("sink \"" + sink.getSinkName() + "\": " + e.getMessage(), e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new ValidationException("interrupted while sinkhost was validating the sink", e);
        }
        param = sink.build();
    }

    /** Returns the connector's guarantee. */
    private String validate(SinkParam sink) throws IOException, InterruptedException {
        return hosts.atAny(address -> {
            try (var call = new Call<>(hosts, address, ConnectorServiceGrpc.getValidateSinkMethod(), answer -> true)) {
                ValidateSinkResponse verdict = call.begin(ValidateSinkRequest.newBuilder().setSinkParam(sink).build(), true);
                if (verdict.hasError()) {
                    throw new IOException(verdict.getError().getErrorMessage());
                }
                return call.header("sinkhost-guarantee");
            }
        });
    }

    String name() {
        return param.getSinkName();
    }

    boolean appendOnly() {
        return param.getTableSchema().getPkIndicesCount() == 0 || type().equals("append-only");
    }

    boolean retracts() {
        return type().equals("retract") || type().equals("debezium");
    }

    private String type() {
        return param.getPropertiesOrDefault("type", "").toLowerCase(Locale.ROOT);
    }

    /** Returns the failure of a job that would deliver rows again. A restart cannot mend it. */
    RuntimeException olderSavepoint(long restored, long committed) {
        return new SuppressRestartsException(new IllegalStateException("sink \"" + name() + "\": the job was restored from a savepoint or checkpoint that is older than"
                + " the sink's last commit: it ends at epoch " + restored + ", and epoch " + committed + " is committed, by this job or by another with the same '"
                + Options.NAME.key() + "'. Going on would deliver rows twice. Restore a later one, or set '" + Options.ALLOW_OLDER_SAVEPOINT.key() + "' = 'true' for this restore"));
    }
}
