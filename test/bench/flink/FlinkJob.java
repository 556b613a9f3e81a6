import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.time.LocalDateTime;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/**
 * Runs the same SQL job into one sink after another, on a MiniCluster that stays warm.
 *
 * <p>For each WITH clause on standard input, it applies the changes, which it has in memory, and prints
 * the nanoseconds from the first of them until the job has ended.
 */
public final class FlinkJob {
  private static final String COLUMNS =
      "id BIGINT, quantity INT, customer STRING, price DECIMAL(10, 2), weight DOUBLE, paid BOOLEAN,"
          + " placed_at TIMESTAMP(6), note STRING, PRIMARY KEY (id) NOT ENFORCED";
  private static final LocalDateTime EPOCH = LocalDateTime.of(1970, 1, 1, 0, 0);
  private static final List<Row> CHANGES = new ArrayList<>();
  private static volatile long began;

  private FlinkJob() {}

  /** Takes the file of changes, a folder for checkpoints, and the parallelism. */
  public static void main(String[] args) throws Exception {
    read(args[0]);
    Configuration config =
        Configuration.fromMap(
            Map.of(
                "rest.bind-address", "127.0.0.1",
                "rest.bind-port", "0",
                "execution.checkpointing.dir", "file://" + args[1],
                "execution.checkpointing.interval", "1s",
                "restart-strategy.type", "none",
                "parallelism.default", args[2]));
    MiniCluster cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(config)
                .setCommonBindAddress("127.0.0.1")
                .setNumSlotsPerTaskManager(Integer.parseInt(args[2]))
                .build());
    cluster.start();
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try {
      for (String with = orders.readLine(); with != null; with = orders.readLine()) {
        cluster.executeJobBlocking(plan(config, with));
        System.out.println(System.nanoTime() - began);
      }
    } finally {
      cluster.close();
    }
  }

  private static JobGraph plan(Configuration config, String with) {
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(config);
    StreamTableEnvironment tables = StreamTableEnvironment.create(env);
    var type =
        Types.ROW_NAMED(
            new String[] {"id", "quantity", "customer", "price", "weight", "paid", "placed_at", "note"},
            Types.LONG, Types.INT, Types.STRING, Types.BIG_DEC, Types.DOUBLE, Types.BOOLEAN, Types.LOCAL_DATE_TIME, Types.STRING);
    var changes = env.fromSequence(0, CHANGES.size() - 1).setParallelism(1).map(FlinkJob::change, type).setParallelism(1);
    Schema schema =
        Schema.newBuilder()
            .column("id", DataTypes.BIGINT().notNull())
            .column("quantity", "INT")
            .column("customer", "STRING")
            .column("price", "DECIMAL(10, 2)")
            .column("weight", "DOUBLE")
            .column("paid", "BOOLEAN")
            .column("placed_at", "TIMESTAMP(6)")
            .column("note", "STRING")
            .primaryKey("id")
            .build();
    // Declared as an upsert stream, it would go through a stateful operator that drops deletes of rows it has not seen.
    tables.createTemporaryView("changes", tables.fromChangelogStream(changes, schema, ChangelogMode.all()));
    tables.executeSql("CREATE TABLE orders (" + COLUMNS + ") WITH (" + with + ")");
    tables.createStatementSet().addInsertSql("INSERT INTO orders SELECT * FROM changes").attachAsDataStream();
    return env.getStreamGraph().getJobGraph();
  }

  private static Row change(long index) {
    if (index == 0) {
      began = System.nanoTime();
    }
    return CHANGES.get((int) index);
  }

  private static void read(String path) throws IOException {
    try (DataInputStream in = new DataInputStream(new BufferedInputStream(new FileInputStream(path)))) {
      for (int left = in.readInt(); left > 0; left--) {
        CHANGES.add(
            Row.ofKind(
                in.readBoolean() ? RowKind.DELETE : RowKind.UPDATE_AFTER,
                in.readLong(),
                in.readInt(),
                in.readUTF(),
                new BigDecimal(in.readUTF()),
                in.readDouble(),
                in.readBoolean(),
                EPOCH.plus(in.readLong(), ChronoUnit.MICROS),
                in.readBoolean() ? in.readUTF() : null));
      }
    }
  }
}
