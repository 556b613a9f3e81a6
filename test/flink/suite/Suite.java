package io.sinkhost.flink;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.testframe.environment.MiniClusterTestEnvironment;
import org.apache.flink.connector.testframe.external.ExternalSystemDataReader;
import org.apache.flink.connector.testframe.external.sink.DataStreamSinkV2ExternalContext;
import org.apache.flink.connector.testframe.external.sink.TestingSinkSettings;
import org.apache.flink.connector.testframe.testsuites.SinkTestSuiteBase;
import org.apache.flink.core.execution.CheckpointingMode;
import org.apache.flink.runtime.testutils.MiniClusterResourceConfiguration;

/** Runs each case of Flink's suite for sinks into a folder of its own, and prints its name once it has passed. */
public final class Suite extends SinkTestSuiteBase<String> {
    private Suite() {}

    /** Takes a host's address, and a folder that it may write. */
    public static void main(String[] arguments) {
        try {
            new Suite().run(arguments[0], Path.of(arguments[1]));
            System.exit(0);
        } catch (Exception | AssertionError e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private void run(String address, Path dir) throws Exception {
        Configuration config = Configuration.fromMap(Map.of(
                "rest.bind-address", "127.0.0.1", "rest.address", "127.0.0.1", "jobmanager.bind-host", "127.0.0.1",
                "taskmanager.bind-host", "127.0.0.1", "taskmanager.host", "127.0.0.1", "metrics.fetcher.update-interval", "100ms"));
        var cluster = new MiniClusterTestEnvironment(
                new MiniClusterResourceConfiguration.Builder().setConfiguration(config).setNumberSlotsPerTaskManager(6).build());
        cluster.startUp();
        for (var method : SinkTestSuiteBase.class.getMethods()) {
            if (method.getName().startsWith("test")) {
                method.invoke(this, cluster, new Folder(address, Files.createDirectory(dir.resolve(method.getName()))), CheckpointingMode.EXACTLY_ONCE);
                System.out.println(method.getName());
            }
        }
    }

    private record Folder(String address, Path dir) implements DataStreamSinkV2ExternalContext<String> {
        @Override
        public Sink<String> createSink(TestingSinkSettings settings) {
            return new TextSink(Map.of("sinkhost.addresses", address, "sinkhost.name", dir.getFileName().toString(),
                    "sinkhost.connector", "fs", "fs.path", dir.toString()));
        }

        @Override
        public List<String> generateTestData(TestingSinkSettings settings, long seed) {
            return IntStream.range(0, 200).mapToObj(Integer::toString).toList();
        }

        @Override
        public ExternalSystemDataReader<String> createSinkDataReader(TestingSinkSettings settings) {
            return new Reader(dir, new HashSet<>());
        }

        @Override
        public TypeInformation<String> getProducedType() {
            return Types.STRING;
        }

        @Override
        public List<URL> getConnectorJarPaths() {
            return List.of();
        }

        @Override
        public void close() {}
    }

    /** Returns each committed file's texts once. */
    private record Reader(Path dir, Set<Path> seen) implements ExternalSystemDataReader<String> {
        @Override
        public List<String> poll(Duration timeout) {
            LockSupport.parkNanos(timeout.toNanos() / 20);
            List<String> texts = new ArrayList<>();
            try (Stream<Path> files = Files.list(dir)) {
                for (Path file : files.filter(f -> f.getFileName().toString().matches("[^._].*")).filter(seen::add).toList()) {
                    Files.readAllLines(file).forEach(line -> texts.add(line.split("\"")[3]));
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
            return texts;
        }

        @Override
        public void close() {}
    }
}
