import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.PartitionSpecParser;
import org.apache.iceberg.RewriteFiles;
import org.apache.iceberg.Schema;
import org.apache.iceberg.SchemaParser;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.StaticTableOperations;
import org.apache.iceberg.Table;
import org.apache.iceberg.aws.s3.S3FileIO;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Types;

/** Finds tables, and does to them what other programs do. The verbs are described in server.go. */
final class Tables {
  private final Catalog catalog;
  private final HadoopTables folders;
  private final S3FileIO s3 = new S3FileIO();

  Tables(Catalog catalog, Configuration hadoop, Map<String, String> properties) {
    this.catalog = catalog;
    this.folders = new HadoopTables(hadoop);
    s3.initialize(properties);
  }

  Object call(String name, String verb, JsonNode args) throws IOException {
    if (verb.equals("create")) {
      Schema schema = SchemaParser.fromJson(args.get(0).asText());
      var spec = PartitionSpecParser.fromJson(schema, args.get(1).asText());
      Map<String, String> properties = Map.of("format-version", args.get(2).asText());
      return (name.contains("/") ? folders.create(schema, spec, properties, name) : catalog.createTable(TableIdentifier.parse(name), schema, spec, properties)).location();
    }
    Table table;
    try {
      table = load(name);
    } catch (NoSuchTableException e) {
      if (verb.equals("rows")) {
        return List.of();
      }
      throw e;
    }
    switch (verb) {
      case "rows":
        return Rows.spell(table, Rows.read(table, table.newScan()));
      case "inspect":
        return Audit.inspect(table);
      case "audit":
        return Audit.check(table);
      case "append":
        table.newAppend().appendFile(write(table, List.of(parse(table.schema(), args)))).commit();
        break;
      case "compact":
        compact(table, table.currentSnapshot());
        break;
      case "compact late":
        compact(table, table.snapshot(table.currentSnapshot().parentId()));
        break;
      case "rewrite manifests":
        table.rewriteManifests().clusterBy(file -> 0).commit();
        break;
      case "expire":
        table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
        break;
      case "tag":
        table.manageSnapshots().createTag(args.get(0).asText(), table.currentSnapshot().snapshotId()).commit();
        break;
      case "set":
        table.updateProperties().set(args.get(0).asText(), args.get(1).asText()).commit();
        break;
      case "add column":
        table.updateSchema().addColumn(args.get(0).asText(), Types.fromPrimitiveString(args.get(1).asText())).commit();
        break;
      case "move first":
        table.updateSchema().moveFirst(args.get(0).asText()).commit();
        break;
      case "drop column":
        table.updateSchema().deleteColumn(args.get(0).asText()).commit();
        break;
      case "add partition":
        table.updateSpec().addField(args.get(0).asText()).commit();
        break;
      default:
        throw new IllegalArgumentException(verb);
    }
    return null;
  }

  private Table load(String name) throws IOException {
    if (!name.contains("/")) {
      return catalog.loadTable(TableIdentifier.parse(name));
    } else if (!name.startsWith("s3")) {
      return folders.load(name);
    }
    // Hadoop's catalog would need Hadoop's own S3 client, so its search is repeated here: the hint, then what follows.
    int version = 0;
    var hint = s3.newInputFile(name + "/metadata/version-hint.text");
    if (hint.exists()) {
      try (var text = hint.newStream()) {
        version = Integer.parseInt(new String(text.readAllBytes(), StandardCharsets.UTF_8));
      }
    }
    while (s3.newInputFile(versionFile(name, version + 1)).exists()) {
      version++;
    }
    if (version == 0) {
      throw new NoSuchTableException("%s", name);
    }
    return new BaseTable(new StaticTableOperations(versionFile(name, version), s3), name);
  }

  private static String versionFile(String location, int version) {
    return location + "/metadata/v" + version + ".metadata.json";
  }

  private static Record parse(Schema schema, JsonNode values) {
    Record row = GenericRecord.create(schema);
    for (int i = 0; i < values.size(); i++) {
      row.set(i, Conversions.fromPartitionString(schema.columns().get(i).type(), values.get(i).asText()));
    }
    return row;
  }

  /** The rows must be of one partition. */
  private static DataFile write(Table table, List<Record> rows) throws IOException {
    DataWriter<Record> writer = Parquet.writeData(table.io().newOutputFile(table.location() + "/data/java-" + UUID.randomUUID() + ".parquet"))
        .forTable(table)
        .withPartition(table.spec().isPartitioned() ? Rows.partitionOf(table, table.spec(), rows.get(0)) : null)
        .createWriterFunc(GenericParquetWriter::create)
        .build();
    try (writer) {
      rows.forEach(writer::write);
    }
    return writer.toDataFile();
  }

  private static void compact(Table table, Snapshot start) throws IOException {
    RewriteFiles rewrite = table.newRewrite().validateFromSnapshot(start.snapshotId()).dataSequenceNumber(start.sequenceNumber());
    var scan = table.newScan().useSnapshot(start.snapshotId());
    List<FileScanTask> tasks = new ArrayList<>();
    try (var planned = scan.planFiles()) {
      planned.forEach(tasks::add);
    }
    tasks.forEach(task -> rewrite.deleteFile(task.file()));
    rewrite.addFile(write(table, Rows.read(table, scan))).commit();
  }
}
