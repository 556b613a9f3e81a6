package io.sinkhost.flink;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.executiongraph.AccessExecutionVertex;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamStatementSet;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** Runs a MiniCluster on loopback, and one job at a time on it. Each line of input is an order, which a line of output answers. */
public final class Driver {
    private static final ObjectMapper JSON = new ObjectMapper();

    private final MiniCluster cluster;
    private JobID job;
    private int terminated;

    private Driver() throws Exception {
        Configuration config = Configuration.fromMap(Map.of(
                "rest.bind-address", "127.0.0.1", "rest.address", "127.0.0.1", "rest.bind-port", "0",
                "jobmanager.bind-host", "127.0.0.1", "taskmanager.bind-host", "127.0.0.1", "taskmanager.host", "127.0.0.1",
                "taskmanager.memory.network.min", "256m", "taskmanager.memory.network.max", "256m",
                "metrics.reporter.test.factory.class", Counters.class.getName(), "pekko.ask.timeout", "2 min"));
        cluster = new MiniCluster(new MiniClusterConfiguration.Builder().setConfiguration(config)
                .setCommonBindAddress("127.0.0.1").setNumTaskManagers(2).setNumSlotsPerTaskManager(2).build());
        cluster.start();
    }

    /** Ends with its input. */
    public static void main(String[] arguments) throws Exception {
        PrintStream answers = System.out;
        System.setOut(System.err);
        Driver driver = new Driver();
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = orders.readLine(); line != null; line = orders.readLine()) {
            Map<String, Object> answer = new HashMap<>();
            try {
                JsonNode order = JSON.readTree(line);
                answer.put("value", driver.obey(order.get("verb").asText(), order.get("argument")));
            } catch (Exception e) {
                answer.put("error", causes(e));
            }
            answers.writeBytes(JSON.writeValueAsBytes(answer));
            answers.println();
        }
        System.exit(0);
    }

    private static String causes(Throwable e) {
        return e == null ? "" : e + "\n" + causes(e.getCause());
    }

    private Object obey(String verb, JsonNode argument) throws Exception {
        switch (verb) {
            case "encode" -> {
                return Values.encode(argument);
            }
            case "status" -> {
                return status();
            }
            case "counters" -> {
                return Counters.sums();
            }
            case "checkpoint" -> {
                return cluster.triggerCheckpoint(job).get();
            }
            case "savepoint" -> {
                return cluster.triggerSavepoint(job, argument.asText(), false, SavepointFormatType.CANONICAL).get();
            }
            case "stop", "drain" -> {
                return cluster.stopWithSavepoint(job, argument.asText(), verb.equals("drain"), SavepointFormatType.CANONICAL).get();
            }
            case "submit" -> submit(argument);
            case "await" -> cluster.requestJobResult(job).get().toJobExecutionResult(Driver.class.getClassLoader());
            case "cancel" -> cancel();
            case "reset" -> {
                cancel();
                Lanes.reset();
                Decliner.declining = false;
            }
            case "limit" -> Lanes.limit = argument.asLong();
            case "end" -> Lanes.ending = argument.asInt();
            case "stall" -> Lanes.stalled = argument.asInt();
            case "decline" -> Decliner.declining = argument.asBoolean();
            case "terminate" -> {
                cluster.terminateTaskManager(terminated++).get();
                cluster.startTaskManager();
            }
            default -> throw new IllegalArgumentException(verb);
        }
        return null;
    }

    private void cancel() throws Exception {
        if (job != null) {
            cluster.cancelJob(job).exceptionally(ended -> null).get();
            cluster.requestJobResult(job).get();
        }
    }

    /** The statements can read the view "lanes". All inserts make one job. */
    @SuppressWarnings("deprecation") // only the old kind of source can hold a barrier up
    private void submit(JsonNode request) throws Exception {
        Configuration config = new Configuration();
        request.get("config").properties().forEach(entry -> config.setString(entry.getKey(), entry.getValue().asText()));
        StreamExecutionEnvironment env = new StreamExecutionEnvironment(config);
        StreamTableEnvironment tables = StreamTableEnvironment.create(env, org.apache.flink.table.api.EnvironmentSettings.newInstance().withConfiguration(config).build());
        if (request.get("lanes").asBoolean()) {
            var ids = env.addSource(new Lanes()).uid("lanes").transform("Decliner", Types.LONG, new Decliner()).uid("decliner");
            tables.createTemporaryView("lanes", tables.fromDataStream(ids).as("id"));
        }
        StreamStatementSet inserts = tables.createStatementSet();
        for (JsonNode statement : request.get("sql")) {
            if (statement.asText().startsWith("INSERT")) {
                inserts.addInsertSql(statement.asText());
            } else {
                tables.executeSql(statement.asText());
            }
        }
        inserts.attachAsDataStream();
        JobGraph graph = env.getStreamGraph().getJobGraph();
        if (!request.get("savepoint").asText().isEmpty()) {
            graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(request.get("savepoint").asText(), false));
        }
        Lanes.forget();
        job = cluster.submitJob(graph).get().getJobID();
    }

    private Map<String, Object> status() throws Exception {
        AccessExecutionGraph graph = cluster.getExecutionGraph(job).get();
        int attempt = 0;
        int finished = 0;
        boolean running = graph.getState() == JobStatus.RUNNING;
        for (AccessExecutionVertex task : graph.getAllExecutionVertices()) {
            attempt = Math.max(attempt, task.getCurrentExecutionAttempt().getAttemptNumber());
            finished += task.getExecutionState() == ExecutionState.FINISHED ? 1 : 0;
            running &= task.getExecutionState() == ExecutionState.RUNNING || task.getExecutionState() == ExecutionState.FINISHED;
        }
        return Map.of("running", running, "ended", graph.getState().isGloballyTerminalState(), "attempt", attempt, "finished", finished, "sent", Lanes.sent());
    }
}
