package io.sinkhost.flink;

import com.google.protobuf.ByteString;
import io.sinkhost.flink.wire.ColumnDesc;
import io.sinkhost.flink.wire.DataType;
import io.sinkhost.flink.wire.Op;
import io.sinkhost.flink.wire.StreamChunk;
import io.sinkhost.flink.wire.TableSchema;
import java.util.Arrays;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Gathers rows into a StreamChunk. It keeps nothing of a row's object, and cannot be used after it has refused one. */
final class ChunkWriter {
    private final Column.Struct columns;
    private final StreamChunk.Builder chunk = StreamChunk.newBuilder();

    ChunkWriter(RowType type) {
        columns = new Column.Struct(type.getFieldNames(), type.getChildren());
    }

    static TableSchema schemaOf(RowType type, int[] key) {
        DataType row = new ChunkWriter(type).columns.type;
        TableSchema.Builder schema = TableSchema.newBuilder();
        for (int i = 0; i < row.getFieldTypeCount(); i++) {
            schema.addColumns(ColumnDesc.newBuilder().setColumnType(row.getFieldType(i)).setColumnId(i).setName(row.getFieldNames(i)));
        }
        Arrays.stream(key).forEach(schema::addPkIndices);
        return schema.build();
    }

    void append(Op op, RowData row) {
        columns.add(row);
        chunk.addOps(op);
    }

    /** Gives the last row another op. */
    void amend(Op op) {
        chunk.setOps(rows() - 1, op);
    }

    int rows() {
        return chunk.getOpsCount();
    }

    long bytes() {
        return columns.size();
    }

    /** Returns the serialized chunk, and starts the next. */
    ByteString finish() {
        ByteString whole = chunk.setCardinality(rows()).addAllColumns(columns.take().getStructArrayData().getChildrenArrayList()).build().toByteString();
        chunk.clear();
        return whole;
    }
}
