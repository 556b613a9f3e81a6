package io.sinkhost.flink;

import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Takes a row's key out as a value, whose equals and hashCode are the same on every JVM and for every class of RowData. */
final class RowKey implements KeySelector<RowData, Integer> {
    private static final long serialVersionUID = 1;

    private final LogicalType[] types;
    private final RowData.FieldGetter[] getters;

    RowKey(RowType type, int[] key) {
        types = Arrays.stream(key).mapToObj(type::getTypeAt).toArray(LogicalType[]::new);
        getters = new RowData.FieldGetter[key.length];
        Arrays.setAll(getters, i -> RowData.createFieldGetter(types[i].copy(true), key[i]));
    }

    @Override
    public Integer getKey(RowData row) {
        return of(row).hashCode();
    }

    List<Object> of(RowData row) {
        Object[] parts = new Object[types.length];
        for (int i = 0; i < parts.length; i++) {
            parts[i] = plain(types[i], getters[i].getFieldOrNull(row));
        }
        return Arrays.asList(parts);
    }

    /** The result shares no memory with the row, which Flink may use again. */
    private static Object plain(LogicalType type, Object value) {
        List<LogicalType> children = type.getChildren();
        if (value instanceof StringData text) {
            return ByteString.copyFrom(text.toBytes());
        } else if (value instanceof byte[] bytes) {
            return ByteString.copyFrom(bytes);
        } else if (value instanceof Float || value instanceof Double) {
            return ((Number) value).doubleValue() + 0.0; // which is never -0.0
        } else if (value instanceof DecimalData number) {
            return number.toBigDecimal().stripTrailingZeros();
        } else if (value instanceof TimestampData time) {
            return List.of(time.getMillisecond(), time.getNanoOfMillisecond());
        } else if (value instanceof ArrayData array) {
            return elements(children.get(0), array);
        } else if (value instanceof MapData map) {
            List<Object> keys = elements(children.get(0), map.keyArray());
            List<Object> values = elements(children.size() > 1 ? children.get(1) : new IntType(), map.valueArray());
            Map<Object, Object> entries = new HashMap<>();
            for (int i = 0; i < keys.size(); i++) {
                entries.put(keys.get(i), values.get(i));
            }
            return entries;
        } else if (value instanceof RowData row) {
            List<Object> fields = new ArrayList<>();
            for (LogicalType field : LogicalTypeChecks.getFieldTypes(type)) {
                fields.add(plain(field, RowData.createFieldGetter(field.copy(true), fields.size()).getFieldOrNull(row)));
            }
            return fields;
        }
        return value;
    }

    private static List<Object> elements(LogicalType type, ArrayData array) {
        ArrayData.ElementGetter getter = ArrayData.createElementGetter(type.copy(true));
        List<Object> elements = new ArrayList<>();
        for (int i = 0; i < array.size(); i++) {
            elements.add(plain(type, getter.getElementOrNull(array, i)));
        }
        return elements;
    }
}
