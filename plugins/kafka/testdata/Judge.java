import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Map;
import java.util.TimeZone;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;

/** Answers each line "PARTITIONS BASE64" with the key's partition, and "connect BASE64" with what Kafka Connect reads. */
public final class Judge {
  private Judge() {}

  public static void main(String[] args) throws IOException {
    TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try (JsonConverter converter = new JsonConverter()) {
      converter.configure(Map.of(), false);
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        String[] words = line.split(" ", 2);
        byte[] data = Base64.getDecoder().decode(words[1]);
        if (words[0].equals("connect")) {
          SchemaAndValue read = converter.toConnectData("topic", data);
          ConnectSchema.validateValue(read.schema(), read.value());
          System.out.println(read.value());
        } else {
          System.out.println(BuiltInPartitioner.partitionForKey(data, Integer.parseInt(words[0])));
        }
      }
    }
  }
}
