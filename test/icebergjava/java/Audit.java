import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.ManifestContent;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.ManifestFiles;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.InternalRecordWrapper;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.expressions.InclusiveMetricsEvaluator;
import org.apache.iceberg.expressions.ManifestEvaluator;
import org.apache.iceberg.types.Comparators;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.NaNUtil;

/** Describes a table's metadata, and checks it against the rows. */
final class Audit {
  private Audit() {}

  static Map<String, Object> inspect(Table table) throws IOException {
    List<Map<String, String>> snapshots = new ArrayList<>();
    for (Snapshot snapshot : table.snapshots()) {
      Map<String, String> summary = new TreeMap<>(snapshot.summary());
      summary.put("operation", snapshot.operation());
      snapshots.add(summary);
    }
    List<Map<String, Object>> files = new ArrayList<>();
    List<ManifestFile> manifests = table.currentSnapshot() == null ? List.of() : table.currentSnapshot().allManifests(table.io());
    for (ManifestFile manifest : manifests) {
      try (var entries = manifest.content() == ManifestContent.DATA
          ? ManifestFiles.read(manifest, table.io(), table.specs())
          : ManifestFiles.readDeleteManifest(manifest, table.io(), table.specs())) {
        for (ContentFile<?> file : entries) {
          files.add(Map.of("path", file.location(), "content", file.content().name(), "rows", file.recordCount(),
              "partition", table.specs().get(file.specId()).partitionToPath(file.partition())));
        }
      }
    }
    return Map.of("location", table.location(), "snapshots", snapshots, "files", files, "manifests", manifests.size(), "properties", table.properties(),
        "columns", table.schema().columns().stream().map(Object::toString).toList(), "key", new TreeSet<>(table.schema().identifierFieldNames()));
  }

  /** Fails unless each row is in the partition that Java computes, and a scan for any of its values would open its file. */
  static long check(Table table) throws IOException {
    long rows = 0;
    for (ManifestFile manifest : table.currentSnapshot().dataManifests(table.io())) {
      try (var files = ManifestFiles.read(manifest, table.io(), table.specs())) {
        for (DataFile file : files) {
          rows += check(table, manifest, file);
        }
      }
    }
    return rows;
  }

  private static long check(Table table, ManifestFile manifest, DataFile file) throws IOException {
    PartitionSpec spec = table.specs().get(file.specId());
    long count = 0;
    try (var rows = Rows.open(table, file, table.schema())) {
      for (Record row : rows) {
        var partition = Rows.partitionOf(table, spec, row);
        require(Comparators.forType(spec.partitionType()).compare(partition, file.partition()) == 0, row + " belongs in " + partition + ", not " + file.partition());
        var values = new InternalRecordWrapper(table.schema().asStruct()).wrap(row);
        for (int i = 0; i < table.schema().columns().size(); i++) {
          Types.NestedField column = table.schema().columns().get(i);
          if (column.type().isPrimitiveType()) {
            Expression wanted = equalTo(column.name(), values.get(i, column.type().typeId().javaClass()));
            require(new InclusiveMetricsEvaluator(table.schema(), wanted).eval(file), "the statistics of " + file.location() + " rule out " + wanted);
            require(ManifestEvaluator.forRowFilter(wanted, spec, true).eval(manifest), "the summary of " + manifest.path() + " rules out " + wanted);
          }
        }
        count++;
      }
    }
    require(count == file.recordCount(), file.location() + " has " + count + " rows, not " + file.recordCount());
    require(table.io().newInputFile(file.location()).getLength() == file.fileSizeInBytes(), file.location() + " has another size");
    return count;
  }

  private static Expression equalTo(String column, Object value) {
    if (value == null) {
      return Expressions.isNull(column);
    }
    return NaNUtil.isNaN(value) ? Expressions.isNaN(column) : Expressions.equal(column, value);
  }

  private static void require(boolean holds, String otherwise) {
    if (!holds) {
      throw new AssertionError(otherwise);
    }
  }
}
