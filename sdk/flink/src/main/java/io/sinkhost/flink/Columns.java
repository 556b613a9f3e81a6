package io.sinkhost.flink;

import io.sinkhost.flink.wire.ArrayType;
import io.sinkhost.flink.wire.DataType;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Maps Flink's types onto those of a StreamChunk. */
final class Columns {
    /** The wire counts days from 0001-01-01, which is day 1. */
    private static final int DAY_OF_1970 = 719_163;
    /** This bit is flipped in the seconds of a timestamp, to tell it from the older form of 8 bytes. */
    private static final long WIDE_TIMESTAMP = 1L << 62;
    private static final int MAX_SCALE = 28;
    private static final int COEFFICIENT_BITS = 96;
    private static final long MILLIS_A_DAY = 86_400_000;

    private Columns() {}

    /** Throws an IllegalArgumentException for a type that has no place in a chunk. */
    static Column of(LogicalType type) {
        List<LogicalType> children = type.getChildren();
        return switch (type.getTypeRoot()) {
            case BOOLEAN -> new Column.Bits();
            case TINYINT, SMALLINT -> new Column.Packed(DataType.TypeName.INT16, ArrayType.INT16, (out, v) -> out.putShort(((Number) v).shortValue()));
            case INTEGER -> new Column.Packed(DataType.TypeName.INT32, ArrayType.INT32, (out, v) -> out.putInt((Integer) v));
            case BIGINT -> new Column.Packed(DataType.TypeName.INT64, ArrayType.INT64, (out, v) -> out.putLong((Long) v));
            case FLOAT -> new Column.Packed(DataType.TypeName.FLOAT, ArrayType.FLOAT32, (out, v) -> out.putFloat((Float) v));
            case DOUBLE -> new Column.Packed(DataType.TypeName.DOUBLE, ArrayType.FLOAT64, (out, v) -> out.putDouble((Double) v));
            case DECIMAL -> new Column.Packed(DataType.TypeName.DECIMAL, ArrayType.DECIMAL, (out, v) -> decimal(out, (DecimalData) v));
            case CHAR, VARCHAR -> new Column.Items(DataType.TypeName.VARCHAR, ArrayType.UTF8);
            case BINARY, VARBINARY -> new Column.Items(DataType.TypeName.BYTEA, ArrayType.BYTEA);
            case DATE -> new Column.Packed(DataType.TypeName.DATE, ArrayType.DATE, (out, v) -> out.putInt(Math.addExact((Integer) v, DAY_OF_1970)));
            case TIME_WITHOUT_TIME_ZONE -> new Column.Packed(DataType.TypeName.TIME, ArrayType.TIME, (out, v) -> out.putLong((Integer) v * 1_000_000L));
            case TIMESTAMP_WITHOUT_TIME_ZONE -> new Column.Packed(DataType.TypeName.TIMESTAMP, ArrayType.TIMESTAMP, (out, v) -> timestamp(out, (TimestampData) v));
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE -> new Column.Packed(DataType.TypeName.TIMESTAMPTZ, ArrayType.TIMESTAMPTZ, (out, v) -> instant(out, (TimestampData) v));
            case INTERVAL_YEAR_MONTH -> new Column.Packed(DataType.TypeName.INTERVAL, ArrayType.INTERVAL, (out, v) -> out.putInt((Integer) v).putInt(0).putLong(0));
            case INTERVAL_DAY_TIME -> new Column.Packed(DataType.TypeName.INTERVAL, ArrayType.INTERVAL,
                    (out, v) -> out.putInt(0).putInt(Math.toIntExact((Long) v / MILLIS_A_DAY)).putLong((Long) v % MILLIS_A_DAY * 1000));
            case ARRAY -> list(children.get(0));
            case MAP -> map(children.get(0), children.get(1));
            case MULTISET -> map(children.get(0), new IntType());
            case ROW, STRUCTURED_TYPE -> new Column.Struct(LogicalTypeChecks.getFieldNames(type), LogicalTypeChecks.getFieldTypes(type));
            default -> throw new IllegalArgumentException("sinkhost has no type for " + type.asSummaryString() + "; cast it, such as to STRING or BYTES");
        };
    }

    private static Column list(LogicalType element) {
        ArrayData.ElementGetter getter = ArrayData.createElementGetter(element.copy(true));
        return new Column.Elements(DataType.TypeName.LIST, ArrayType.LIST, of(element), (elements, value) -> {
            ArrayData array = (ArrayData) value;
            for (int i = 0; i < array.size(); i++) {
                elements.add(getter.getElementOrNull(array, i));
            }
        });
    }

    private static Column map(LogicalType key, LogicalType value) {
        ArrayData.ElementGetter keyGetter = ArrayData.createElementGetter(key.copy(true));
        ArrayData.ElementGetter valueGetter = ArrayData.createElementGetter(value.copy(true));
        return new Column.Elements(DataType.TypeName.MAP, ArrayType.MAP, new Column.Struct(List.of("key", "value"), List.of(key, value)), (entries, map) -> {
            ArrayData keys = ((MapData) map).keyArray();
            ArrayData values = ((MapData) map).valueArray();
            for (int i = 0; i < keys.size(); i++) {
                if (keys.isNullAt(i)) {
                    throw new IllegalArgumentException("the key of a map cannot be NULL");
                }
                entries.add(GenericRowData.of(keyGetter.getElementOrNull(keys, i), valueGetter.getElementOrNull(values, i)));
            }
        });
    }

    /** Writes a class, a zero, the scale, the sign, and the coefficient with its lowest byte first. */
    private static void decimal(ByteBuffer out, DecimalData value) {
        if (value.isCompact()) {
            long unscaled = value.toUnscaledLong();
            out.putInt(value.scale() << 8 | (unscaled < 0 ? 0x80 : 0)).putLong(Long.reverseBytes(Math.abs(unscaled))).putInt(0);
            return;
        }
        BigDecimal number = value.toBigDecimal();
        if (!fits(number)) { // a wide column pads its values with zeros, which can go
            number = number.stripTrailingZeros();
            number = number.setScale(Math.max(number.scale(), 0));
        }
        if (!fits(number)) {
            throw new IllegalArgumentException(number.toPlainString() + " has more than the 28 digits that a chunk can carry; round it, or cast it to STRING");
        }
        BigInteger coefficient = number.unscaledValue().abs();
        out.putInt(number.scale() << 8 | (number.signum() < 0 ? 0x80 : 0))
                .putLong(Long.reverseBytes(coefficient.longValue()))
                .putInt(Integer.reverseBytes(coefficient.shiftRight(Long.SIZE).intValue()));
    }

    private static boolean fits(BigDecimal number) {
        return number.scale() <= MAX_SCALE && number.unscaledValue().abs().bitLength() <= COEFFICIENT_BITS;
    }

    private static void timestamp(ByteBuffer out, TimestampData value) {
        long millis = value.getMillisecond();
        out.putLong(Math.floorDiv(millis, 1000) ^ WIDE_TIMESTAMP).putInt(Math.floorMod(millis, 1000) * 1_000_000 + value.getNanoOfMillisecond());
    }

    private static void instant(ByteBuffer out, TimestampData value) {
        if (value.getNanoOfMillisecond() % 1000 != 0) {
            throw new IllegalArgumentException(value + " is finer than the microseconds that a chunk can carry; cast it to TIMESTAMP_LTZ(6)");
        }
        out.putLong(Math.addExact(Math.multiplyExact(value.getMillisecond(), 1000), value.getNanoOfMillisecond() / 1000));
    }
}
