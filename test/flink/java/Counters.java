package io.sinkhost.flink;

import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Metric;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;

/** A metric reporter that lets the driver add up counters by name. */
public final class Counters implements MetricReporterFactory, MetricReporter {
    private static final Map<Metric, String> NAMES = new ConcurrentHashMap<>();

    /** Is called by Flink. */
    public Counters() {}

    static Map<String, Long> sums() {
        Map<String, Long> sums = new TreeMap<>();
        NAMES.forEach((metric, name) -> sums.merge(name, metric instanceof Counter counter ? counter.getCount() : 0L, Long::sum));
        return sums;
    }

    @Override
    public MetricReporter createMetricReporter(java.util.Properties properties) {
        return this;
    }

    @Override
    public void open(MetricConfig config) {}

    @Override
    public void close() {}

    @Override
    public void notifyOfAddedMetric(Metric metric, String name, MetricGroup group) {
        if (group.getAllVariables().getOrDefault("<operator_name>", "").contains("sinkhost")) {
            NAMES.put(metric, name);
        }
    }

    @Override
    public void notifyOfRemovedMetric(Metric metric, String name, MetricGroup group) {
        NAMES.remove(metric);
    }
}
