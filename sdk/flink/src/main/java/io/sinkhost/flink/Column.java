package io.sinkhost.flink;

import io.sinkhost.flink.wire.Array;
import io.sinkhost.flink.wire.ArrayType;
import io.sinkhost.flink.wire.DataType;
import io.sinkhost.flink.wire.ListArrayData;
import io.sinkhost.flink.wire.StructArrayData;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.LogicalType;

/** Gathers one column or nested field of a chunk, from Flink's internal values. */
abstract class Column {
    final DataType type;
    private final ArrayType layout;
    private final Bytes present = new Bytes();
    int slots;

    Column(DataType.Builder type, ArrayType layout) {
        this.type = type.setIsNullable(true).build();
        this.layout = layout;
    }

    /** Takes a value or null. It throws an IllegalArgumentException for one that a chunk cannot carry as it is. */
    final void add(Object value) {
        put(value);
        present.putBit(slots++, value != null);
    }

    /** Empties the column. The result is valid until the next add. */
    final Array take() {
        Array.Builder array = Array.newBuilder().setArrayType(layout).setNullBitmap(present.takeBitmap());
        fill(array);
        slots = 0;
        return array.build();
    }

    abstract void put(Object value);

    abstract void fill(Array.Builder array);

    /** Returns about how many bytes the column holds. */
    abstract long size();

    private static DataType.Builder named(DataType.TypeName name) {
        return DataType.newBuilder().setTypeName(name);
    }

    /** Booleans, as a bitmap. */
    static final class Bits extends Column {
        private final Bytes values = new Bytes();

        Bits() {
            super(named(DataType.TypeName.BOOLEAN), ArrayType.BOOL);
        }

        @Override
        void put(Object value) {
            values.putBit(slots, Boolean.TRUE.equals(value));
        }

        @Override
        void fill(Array.Builder array) {
            array.addValues(values.takeBitmap());
        }

        @Override
        long size() {
            return values.size();
        }
    }

    /** Values of up to 16 bytes each. A NULL takes no room. */
    static final class Packed extends Column {
        private final Bytes values = new Bytes();
        private final BiConsumer<ByteBuffer, Object> packer;

        Packed(DataType.TypeName name, ArrayType layout, BiConsumer<ByteBuffer, Object> packer) {
            super(named(name), layout);
            this.packer = packer;
        }

        @Override
        void put(Object value) {
            if (value != null) {
                packer.accept(values.room(16), value);
            }
        }

        @Override
        void fill(Array.Builder array) {
            array.addValues(values.take());
        }

        @Override
        long size() {
            return values.size();
        }
    }

    /** Text or bytes. A NULL has no offset. */
    static final class Items extends Column {
        private final Bytes offsets = new Bytes();
        private final Bytes data = new Bytes();

        Items(DataType.TypeName name, ArrayType layout) {
            super(named(name), layout);
        }

        @Override
        void put(Object value) {
            if (value != null) {
                byte[] bytes = value instanceof StringData text ? text.toBytes() : (byte[]) value;
                offsets.room(8).putLong(data.size());
                data.room(bytes.length).put(bytes);
            }
        }

        @Override
        void fill(Array.Builder array) {
            offsets.room(8).putLong(data.size());
            array.addValues(offsets.take()).addValues(data.take());
        }

        @Override
        long size() {
            return (long) offsets.size() + data.size();
        }
    }

    /** A row, whose fields have a slot also where it is NULL. */
    static final class Struct extends Column {
        private final List<String> names;
        private final Column[] fields;
        private final RowData.FieldGetter[] getters;

        Struct(List<String> names, List<LogicalType> types) {
            this(names, types, columnsOf(names, types));
        }

        private Struct(List<String> names, List<LogicalType> types, Column[] fields) {
            super(named(DataType.TypeName.STRUCT).addAllFieldNames(names).addAllFieldType(Arrays.stream(fields).map(f -> f.type).toList()), ArrayType.STRUCT);
            this.names = names;
            this.fields = fields;
            getters = new RowData.FieldGetter[fields.length];
            Arrays.setAll(getters, i -> RowData.createFieldGetter(types.get(i).copy(true), i));
        }

        private static Column[] columnsOf(List<String> names, List<LogicalType> types) {
            Column[] columns = new Column[names.size()];
            for (int i = 0; i < columns.length; i++) {
                try {
                    columns[i] = Columns.of(types.get(i));
                } catch (IllegalArgumentException e) {
                    throw in(names.get(i), e);
                }
            }
            return columns;
        }

        private static IllegalArgumentException in(String name, RuntimeException e) {
            return new IllegalArgumentException("column \"" + name + "\": " + e.getMessage());
        }

        @Override
        void put(Object value) {
            for (int i = 0; i < fields.length; i++) {
                try {
                    fields[i].add(value == null ? null : getters[i].getFieldOrNull((RowData) value));
                } catch (IllegalArgumentException | ArithmeticException e) {
                    throw in(names.get(i), e);
                }
            }
        }

        @Override
        void fill(Array.Builder array) {
            StructArrayData.Builder data = array.getStructArrayDataBuilder();
            for (Column field : fields) {
                data.addChildrenArray(field.take()).addChildrenType(field.type);
            }
        }

        @Override
        long size() {
            long size = 0;
            for (Column field : fields) {
                size += field.size();
            }
            return size;
        }
    }

    /** A list, or a map as the list of its entries. */
    static final class Elements extends Column {
        private final Column element;
        private final BiConsumer<Column, Object> spreader;
        private final ListArrayData.Builder data = ListArrayData.newBuilder().addOffsets(0);

        Elements(DataType.TypeName name, ArrayType layout, Column element, BiConsumer<Column, Object> spreader) {
            super(named(name).addFieldType(element.type), layout);
            this.element = element;
            this.spreader = spreader;
        }

        @Override
        void put(Object value) {
            if (value != null) {
                spreader.accept(element, value);
            }
            data.addOffsets(element.slots);
        }

        @Override
        void fill(Array.Builder array) {
            array.setListArrayData(data.setValue(element.take()).setValueType(element.type).build());
            data.clear().addOffsets(0);
        }

        @Override
        long size() {
            return 4L * slots + element.slots / 8 + element.size();
        }
    }
}
