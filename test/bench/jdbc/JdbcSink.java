import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;

/**
 * The JDBC baseline: batched deletes and upserts, and one commit, for each chunk.
 *
 * <p>It reads all changes into memory first. Then, for each chunk size on standard input, it applies
 * them and prints the nanoseconds that took, so that later runs have a warm virtual machine.
 */
public final class JdbcSink {
  private record Change(
      boolean delete,
      long id,
      int quantity,
      String customer,
      BigDecimal price,
      double weight,
      boolean paid,
      OffsetDateTime placedAt,
      String note) {}

  private static final String UPSERT =
      "INSERT INTO orders (id, quantity, customer, price, weight, paid, placed_at, note)"
          + " VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
          + " quantity = EXCLUDED.quantity, customer = EXCLUDED.customer, price = EXCLUDED.price,"
          + " weight = EXCLUDED.weight, paid = EXCLUDED.paid, placed_at = EXCLUDED.placed_at,"
          + " note = EXCLUDED.note";

  private JdbcSink() {}

  /** Takes the JDBC URL and the file of changes. */
  public static void main(String[] args) throws IOException, SQLException {
    List<Change> changes = read(args[1]);
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = orders.readLine(); line != null; line = orders.readLine()) {
      try (Connection connection = DriverManager.getConnection(args[0])) {
        connection.setAutoCommit(false);
        long began = System.nanoTime();
        apply(connection, changes, Integer.parseInt(line));
        System.out.println(System.nanoTime() - began);
      }
    }
  }

  private static List<Change> read(String path) throws IOException {
    List<Change> changes = new ArrayList<>();
    try (DataInputStream in = new DataInputStream(new BufferedInputStream(new FileInputStream(path)))) {
      for (int left = in.readInt(); left > 0; left--) {
        changes.add(
            new Change(
                in.readBoolean(),
                in.readLong(),
                in.readInt(),
                in.readUTF(),
                new BigDecimal(in.readUTF()),
                in.readDouble(),
                in.readBoolean(),
                Instant.EPOCH.plus(in.readLong(), ChronoUnit.MICROS).atOffset(ZoneOffset.UTC),
                in.readBoolean() ? in.readUTF() : null));
      }
    }
    return changes;
  }

  private static void apply(Connection connection, List<Change> changes, int chunk) throws SQLException {
    try (PreparedStatement upsert = connection.prepareStatement(UPSERT);
        PreparedStatement delete = connection.prepareStatement("DELETE FROM orders WHERE id = ?")) {
      for (int from = 0; from < changes.size(); from += chunk) {
        for (Change change : changes.subList(from, Math.min(from + chunk, changes.size()))) {
          if (change.delete()) {
            delete.setLong(1, change.id());
            delete.addBatch();
            continue;
          }
          upsert.setLong(1, change.id());
          upsert.setInt(2, change.quantity());
          upsert.setString(3, change.customer());
          upsert.setBigDecimal(4, change.price());
          upsert.setDouble(5, change.weight());
          upsert.setBoolean(6, change.paid());
          upsert.setObject(7, change.placedAt());
          upsert.setString(8, change.note());
          upsert.addBatch();
        }
        delete.executeBatch();
        upsert.executeBatch();
        connection.commit();
      }
    }
  }
}
