import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Duration;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * The Kafka baseline: consumers that write each poll's JSON records as JDBC batches in one transaction.
 *
 * <p>For each line on standard input it copies the whole topic and prints the nanoseconds that took, so
 * that later runs have a warm virtual machine. It joins no group and commits no offsets.
 */
public final class JdbcConsumer {
  private static final int POLL_RECORDS = 4096;
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final String INSERT = "INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
  private static final String ON_CONFLICT =
      " ON CONFLICT (id) DO UPDATE SET"
          + " quantity = EXCLUDED.quantity, customer = EXCLUDED.customer, price = EXCLUDED.price,"
          + " weight = EXCLUDED.weight, paid = EXCLUDED.paid, placed_at = EXCLUDED.placed_at,"
          + " note = EXCLUDED.note";

  private final String url;
  private final String broker;
  private final String topic;
  private final boolean keyed;

  private JdbcConsumer(String url, String broker, String topic, boolean keyed) {
    this.url = url;
    this.broker = broker;
    this.topic = topic;
    this.keyed = keyed;
  }

  /** Takes the JDBC URL, the broker, the topic, its format (plain or upsert) and the number of tasks. */
  public static void main(String[] args) throws IOException, InterruptedException, ExecutionException {
    JdbcConsumer sink = new JdbcConsumer(args[0], args[1], args[2], args[3].equals("upsert"));
    int count = Integer.parseInt(args[4]);
    List<Callable<Void>> tasks = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      int task = i;
      tasks.add(() -> sink.copy(task, count));
    }
    ExecutorService threads = Executors.newFixedThreadPool(count);
    try (BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
      while (orders.readLine() != null) {
        long began = System.nanoTime();
        for (Future<Void> done : threads.invokeAll(tasks)) {
          done.get();
        }
        System.out.println(System.nanoTime() - began);
      }
    } finally {
      threads.shutdownNow();
    }
  }

  private Void copy(int task, int tasks) throws IOException, SQLException {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", broker,
            "isolation.level", "read_committed",
            "max.poll.records", POLL_RECORDS,
            "fetch.max.wait.ms", 10,
            "enable.metrics.push", false);
    try (KafkaConsumer<byte[], byte[]> consumer =
            new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        Connection connection = DriverManager.getConnection(url);
        PreparedStatement insert = connection.prepareStatement(keyed ? INSERT + ON_CONFLICT : INSERT);
        PreparedStatement delete = connection.prepareStatement("DELETE FROM orders WHERE id = ?")) {
      connection.setAutoCommit(false);
      List<TopicPartition> mine =
          consumer.partitionsFor(topic).stream()
              .filter(p -> p.partition() % tasks == task)
              .map(p -> new TopicPartition(topic, p.partition()))
              .toList();
      consumer.assign(mine);
      consumer.seekToBeginning(mine);
      Map<TopicPartition, Long> ends = consumer.endOffsets(mine);
      while (mine.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        write(consumer.poll(Duration.ofSeconds(1)), insert, delete);
        delete.executeBatch();
        insert.executeBatch();
        connection.commit();
      }
    }
    return null;
  }

  private void write(ConsumerRecords<byte[], byte[]> records, PreparedStatement insert, PreparedStatement delete)
      throws IOException, SQLException {
    // A statement of many rows may touch a key only once, so only each key's last record is kept.
    Map<Long, byte[]> last = new LinkedHashMap<>();
    for (ConsumerRecord<byte[], byte[]> record : records) {
      if (keyed) {
        last.put(JSON.readTree(record.key()).get("id").longValue(), record.value());
      } else {
        add(insert, record.value());
      }
    }
    for (Map.Entry<Long, byte[]> change : last.entrySet()) {
      if (change.getValue() == null) {
        delete.setLong(1, change.getKey());
        delete.addBatch();
      } else {
        add(insert, change.getValue());
      }
    }
  }

  private static void add(PreparedStatement insert, byte[] value) throws IOException, SQLException {
    JsonNode order = JSON.readTree(value);
    insert.setLong(1, order.get("id").longValue());
    insert.setInt(2, order.get("quantity").intValue());
    insert.setString(3, order.get("customer").textValue());
    insert.setBigDecimal(4, new BigDecimal(order.get("price").textValue()));
    insert.setDouble(5, order.get("weight").doubleValue());
    insert.setBoolean(6, order.get("paid").booleanValue());
    insert.setObject(7, OffsetDateTime.parse(order.get("placed_at").textValue()));
    insert.setString(8, order.get("note").textValue());
    insert.addBatch();
  }
}
