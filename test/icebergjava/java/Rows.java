import java.io.IOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.PartitionKey;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableScan;
import org.apache.iceberg.data.BaseDeleteLoader;
import org.apache.iceberg.data.DeleteLoader;
import org.apache.iceberg.data.GenericDeleteFilter;
import org.apache.iceberg.data.InternalRecordWrapper;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetReaders;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.util.ByteBuffers;

/** Reads a table with Iceberg's own scan planning and delete filter. */
final class Rows {
  private static final DateTimeFormatter TIME = DateTimeFormatter.ofPattern("HH:mm:ss.SSSSSS");

  private Rows() {}

  /** This is IcebergGenerics.read, but reads a delete file once and not for each data file, as engines do. */
  static List<Record> read(Table table, TableScan scan) throws IOException {
    Map<String, Object> loaded = new ConcurrentHashMap<>();
    DeleteLoader loader = new BaseDeleteLoader(file -> table.io().newInputFile(file)) {
      @Override
      protected boolean canCache(long size) {
        return true;
      }

      @Override
      @SuppressWarnings("unchecked")
      protected <V> V getOrLoad(String key, Supplier<V> load, long size) {
        return (V) loaded.computeIfAbsent(key, absent -> load.get());
      }
    };
    List<Record> rows = new ArrayList<>();
    try (var tasks = scan.planFiles()) {
      for (FileScanTask task : tasks) {
        var deletes = new GenericDeleteFilter(table.io(), task, table.schema(), table.schema()) {
          @Override
          protected DeleteLoader newDeleteLoader() {
            return loader;
          }
        };
        try (var live = deletes.filter(open(table, task.file(), deletes.requiredSchema()))) {
          live.forEach(rows::add);
        }
      }
    }
    return rows;
  }

  static CloseableIterable<Record> open(Table table, ContentFile<?> file, Schema schema) {
    return Parquet.read(table.io().newInputFile(file.location(), file.fileSizeInBytes()))
        .project(schema)
        .createReaderFunc(stored -> GenericParquetReaders.buildReader(schema, stored))
        .build();
  }

  static PartitionKey partitionOf(Table table, PartitionSpec spec, Record row) {
    PartitionKey key = new PartitionKey(spec, table.schema());
    key.partition(new InternalRecordWrapper(table.schema().asStruct()).wrap(row));
    return key;
  }

  /** Spells values as test/readers does. */
  static List<List<Object>> spell(Table table, List<Record> rows) {
    List<List<Object>> spelled = new ArrayList<>();
    for (Record row : rows) {
      List<Object> values = new ArrayList<>();
      table.schema().columns().forEach(column -> values.add(spell(row.getField(column.name()))));
      spelled.add(values);
    }
    return spelled;
  }

  private static Object spell(Object value) {
    if (value == null || value instanceof Boolean || value instanceof Integer || value instanceof Long) {
      return value;
    } else if (value instanceof List<?> list) {
      return list.stream().map(Rows::spell).toList();
    } else if (value instanceof Map<?, ?> map) {
      Map<String, Object> entries = new LinkedHashMap<>();
      map.forEach((key, entry) -> entries.put(String.valueOf(spell(key)), spell(entry)));
      return entries;
    } else if (value instanceof Record struct) {
      Map<String, Object> fields = new LinkedHashMap<>();
      struct.struct().fields().forEach(field -> fields.put(field.name(), spell(struct.getField(field.name()))));
      return fields;
    } else if (value instanceof BigDecimal decimal) {
      return decimal.toPlainString();
    } else if (value instanceof Number real) {
      return real.toString().replaceFirst("\\.0$", "");
    } else if (value instanceof ByteBuffer bytes) {
      return spell(ByteBuffers.toByteArray(bytes));
    } else if (value instanceof byte[] bytes) {
      return HexFormat.of().formatHex(bytes);
    } else if (value instanceof LocalTime time) {
      return TIME.format(time);
    } else if (value instanceof LocalDateTime moment) {
      return moment.toLocalDate() + " " + TIME.format(moment);
    } else if (value instanceof OffsetDateTime moment) {
      return spell(moment.toLocalDateTime()) + "Z";
    }
    return value.toString();
  }
}
