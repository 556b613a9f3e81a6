package io.sinkhost.flink;

import io.sinkhost.flink.wire.Op;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericArrayData;
import org.apache.flink.table.data.GenericMapData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;

/** Encodes rows that a test spells as JSON, with dates, times and intervals as Flink's own numbers and floats as their bits. */
final class Values {
    private Values() {}

    /** Returns the chunk in hex. Flink's two classes of rows must give the same, and so must a writer that is used again. */
    static String encode(JsonNode request) {
        RowType type = (RowType) LogicalTypeParser.parse(request.get("type").asText(), Values.class.getClassLoader());
        ChunkWriter chunk = new ChunkWriter(type);
        RowKey key = new RowKey(type, new int[] {0});
        RowDataSerializer serializer = new RowDataSerializer(type);
        List<Object> results = new ArrayList<>();
        List<Object> keys = new ArrayList<>();
        for (boolean binary : new boolean[] {false, true}) {
            List<Object> own = new ArrayList<>();
            for (JsonNode change : request.get("rows")) {
                RowData row = (RowData) of(type, change.get("values"));
                row = binary ? serializer.toBinaryRow(row) : row;
                chunk.append(Op.forNumber(change.get("op").asInt()), row);
                own.add(key.of(row));
            }
            results.add(HexFormat.of().formatHex(chunk.finish().toByteArray()));
            keys.add(own);
        }
        if (!results.get(0).equals(results.get(1)) || !keys.get(0).equals(keys.get(1)) || keys.get(0).hashCode() != keys.get(1).hashCode()) {
            throw new IllegalStateException("generic and binary rows differ: " + results + keys);
        }
        return (String) results.get(0);
    }

    private static Object of(LogicalType type, JsonNode value) {
        if (value.isNull()) {
            return null;
        }
        List<LogicalType> children = type.getChildren();
        List<Object> parts = new ArrayList<>();
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> value.asBoolean();
            case TINYINT -> (byte) value.asInt();
            case SMALLINT -> (short) value.asInt();
            case INTEGER, DATE, TIME_WITHOUT_TIME_ZONE, INTERVAL_YEAR_MONTH -> value.asInt();
            case BIGINT, INTERVAL_DAY_TIME -> value.asLong();
            case FLOAT -> Float.intBitsToFloat(value.asInt());
            case DOUBLE -> Double.longBitsToDouble(value.asLong());
            case DECIMAL -> DecimalData.fromBigDecimal(new BigDecimal(value.asText()), LogicalTypeChecks.getPrecision(type), LogicalTypeChecks.getScale(type));
            case VARCHAR -> StringData.fromString(value.asText());
            case VARBINARY -> Base64.getDecoder().decode(value.asText());
            case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE -> TimestampData.fromEpochMillis(value.get(0).asLong(), value.get(1).asInt());
            case ARRAY -> {
                value.forEach(element -> parts.add(of(children.get(0), element)));
                yield new GenericArrayData(parts.toArray());
            }
            case MAP, MULTISET -> {
                Map<Object, Object> entries = new java.util.LinkedHashMap<>();
                value.forEach(entry -> entries.put(of(children.get(0), entry.get(0)), of(children.size() > 1 ? children.get(1) : new IntType(), entry.get(1))));
                yield new GenericMapData(entries);
            }
            default -> {
                value.forEach(field -> parts.add(of(children.get(parts.size()), field)));
                yield GenericRowData.of(parts.toArray());
            }
        };
    }
}
