package admin

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/health"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/tenant"
)

const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("sinkhost_"+name, help, labels, nil)
}

// A sink's labels are its whole identity, since two series with the same labels would fail the scrape.
func ofSink(name, help string, more ...string) *prometheus.Desc {
	return describe(name, help, append([]string{"tenant", "database", "sink", "sink_id"}, more...)...)
}

func labelsOf(id journal.Identity) []string {
	number := strconv.FormatUint(uint64(id.ID), 10)
	if id.Feed {
		number += "-feed"
	}
	return []string{id.Tenant, id.Database, id.Name, number}
}

var sinkMetrics = []struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(*sink.Stats) float64
}{
	{ofSink("rows_total", "Rows received."), counter, func(s *sink.Stats) float64 { return float64(s.Rows.Load()) }},
	{ofSink("bytes_total", "Bytes that writers received."), counter, func(s *sink.Stats) float64 { return float64(s.Bytes.Load()) }},
	{ofSink("retries_total", "Attempts to heal a failure."), counter, func(s *sink.Stats) float64 { return float64(s.Retries.Load()) }},
	{ofSink("traps_total", "Crashes of the connector."), counter, func(s *sink.Stats) float64 { return float64(s.Traps.Load()) }},
	{ofSink("denials_total", "Addresses and paths that the connector was refused."), counter, func(s *sink.Stats) float64 { return float64(s.Denials.Load()) }},
	{ofSink("cpu_seconds_total", "CPU of the connector and its imports."), counter, func(s *sink.Stats) float64 { return time.Duration(s.CPU.Load()).Seconds() }},
	{ofSink("memory_bytes", "Memory of the connector's instances and encoders."), gauge, func(s *sink.Stats) float64 { return float64(s.Memory.Load()) }},
	{ofSink("swaps_total", "Times that a stream changed its version."), counter, func(s *sink.Stats) float64 { return float64(s.Swaps.Load()) }},
	{ofSink("fallbacks_total", "Times that the sink went back from a version."), counter, func(s *sink.Stats) float64 { return float64(s.Fallbacks.Load()) }},
}

var (
	streamsDesc     = ofSink("streams", "Open streams.", "role")
	checkpointsDesc = ofSink("checkpoint_seconds", "Time in which writers answered checkpoints.")
	commitsDesc     = ofSink("commit_seconds", "Time to make rows visible: of commits, and of local checkpoints with rows.")
	usedDesc        = describe("quota_used", "What a tenant holds of a quota, in bytes or as a count.", "tenant", "quota")
	spentDesc       = describe("quota_spent_total", "What a tenant has spent of a rate, in bytes or CPU seconds.", "tenant", "quota")
	limitDesc       = describe("quota_limit", "A tenant's quota, in bytes, seconds, cores or as a count.", "tenant", "quota")
	reachedDesc     = describe("quota_reached_total", "Refusals, waits and dropped log lines that a quota caused.", "tenant", "quota")
	eventsDesc      = describe("audit_events_total", "Loads and denials, also those that the audit log left out.", "tenant", "event")
	compiledDesc    = describe("compiled_modules", "Versions whose code is in memory.")
	stateDesc       = describe("pipeline_state", "1 for the state of a pipeline that this host holds.", "tenant", "pipeline", "state")
	lagDesc         = describe("pipeline_lag", "What a pipeline has yet to read, as the max, total and average over its partitions.", "tenant", "pipeline", "unit", "of")
	groupsDesc      = describe("pipeline_task_groups", "Active task groups.", "tenant", "pipeline")
	committedDesc   = describe("pipeline_rows_committed_total", "Rows that a pipeline has committed.", "tenant", "pipeline")
	restartsDesc    = describe("pipeline_restarts_total", "Failures after which a pipeline or one of its tasks started again.", "tenant", "pipeline")
	troubleDesc     = ofSink("sink_trouble", "1 for the state of a sink that is healing, stuck, failed, slow or waiting.", "state")
	heldUpDesc      = describe("pipeline_trouble", "1 for the state of a pipeline that is failed, retrying, slow or unattended.", "tenant", "pipeline", "state")
	lettersDesc     = ofSink("dead_letters", "Rows that are set aside, of the sinks that have any.")
	journalDesc     = describe("journal_up", "1 if the journal could be read for this scrape.")
	configDesc      = describe("config_refused", "1 while the configuration file is not in force.")
)

// scrape collects what one caller may see.
type scrape struct {
	api
	r *request
}

func (a api) metrics(r *request) error {
	registry := prometheus.NewRegistry()
	if registry.MustRegister(scrape{a, r}); r.tenant == "" {
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(r.w, r.Request)
	return nil
}

func (scrape) Describe(chan<- *prometheus.Desc) {}

type metrics chan<- prometheus.Metric

// add leaves out a series whose labels are not text, where a panic would end the process.
func (m metrics) add(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	if metric, err := prometheus.NewConstMetric(desc, kind, value, labels...); err == nil {
		m <- metric
	}
}

func (s scrape) Collect(out chan<- prometheus.Metric) {
	m, open := metrics(out), map[journal.Identity]map[abi.Role]float64{}
	for _, stream := range s.Host.Streams() {
		id := stream.Sink().Identity
		if open[id] == nil {
			open[id] = map[abi.Role]float64{}
		}
		open[id][stream.Role]++
	}
	for _, t := range s.visibleTenants(s.r) {
		m.addQuotas(t)
		for _, stats := range s.Host.Stats(t.Name) {
			m.addSink(stats, open[stats.Identity])
		}
	}
	for _, status := range s.Pipelines.Held() {
		if s.r.sees(status.Tenant) {
			m.addPipeline(status)
		}
	}
	m.addHealth(health.Examine(s.r.Context(), s.Host, s.Pipelines, s.r.tenant))
	for key, total := range s.Host.Audit.Totals() {
		if s.r.sees(key.Tenant) {
			m.add(eventsDesc, counter, float64(total), key.Tenant, key.Kind)
		}
	}
	if s.r.tenant == "" {
		refused := 0.0
		if s.Host.Tenants.Refusal() != nil {
			refused = 1
		}
		m.add(configDesc, gauge, refused)
		m.add(compiledDesc, gauge, float64(s.Host.Registry.Compiled()))
	}
}

func (m metrics) addSink(stats *sink.Stats, open map[abi.Role]float64) {
	labels := labelsOf(stats.Identity)
	for _, metric := range sinkMetrics {
		m.add(metric.desc, metric.kind, metric.value(stats), labels...)
	}
	for _, role := range []abi.Role{abi.WriterRole, abi.CoordinatorRole} {
		m.add(streamsDesc, gauge, open[role], append(labels, string(role))...)
	}
	for desc, latency := range map[*prometheus.Desc]*sink.Latency{checkpointsDesc: &stats.Checkpoints, commitsDesc: &stats.Commits} {
		count, sum, buckets := latency.Read()
		if metric, err := prometheus.NewConstHistogram(desc, count, sum, buckets, labels...); err == nil {
			m <- metric
		}
	}
}

func (m metrics) addHealth(report health.Report) {
	up := 1.0
	for _, p := range report.Problems {
		switch p.Kind {
		case health.OfJournal:
			up = 0
		case health.OfPipeline:
			m.add(heldUpDesc, gauge, 1, p.Tenant, p.Name, p.State)
		default:
		}
	}
	m.add(journalDesc, gauge, up)
	for _, s := range report.Sinks {
		if s.State.Troubled() {
			m.add(troubleDesc, gauge, 1, append(labelsOf(s.Identity), string(s.State))...)
		}
		if s.DeadLetters > 0 {
			m.add(lettersDesc, gauge, float64(s.DeadLetters), labelsOf(s.Identity)...)
		}
	}
}

func (m metrics) addPipeline(s pipeline.Status) {
	m.add(stateDesc, gauge, 1, s.Tenant, s.Name, string(s.State))
	m.add(groupsDesc, gauge, float64(s.ActiveGroups), s.Tenant, s.Name)
	m.add(committedDesc, counter, float64(s.Committed), s.Tenant, s.Name)
	m.add(restartsDesc, counter, float64(s.Restarts), s.Tenant, s.Name)
	if lag := s.Lag; lag != nil {
		for of, value := range map[string]float64{"max": float64(lag.Max), "total": float64(lag.Total), "average": lag.Average} {
			m.add(lagDesc, gauge, value, s.Tenant, s.Name, string(lag.Unit), of)
		}
	}
}

func (m metrics) addQuotas(t *tenant.Tenant) {
	for k, usage := range t.Account.Usage() {
		kind := quota.Kind(k)
		switch kind {
		case quota.CPU, quota.Bytes, quota.LogBytes:
			m.add(spentDesc, counter, kind.Natural(usage.Used), t.Name, kind.String())
		case quota.Memory, quota.Streams, quota.Connections, quota.OpenFiles, quota.Disk, quota.Compiles:
			m.add(usedDesc, gauge, kind.Natural(usage.Used), t.Name, kind.String())
		default: // the others bound each instance, call or push by itself
		}
		if usage.Limit != quota.Unlimited {
			m.add(limitDesc, gauge, kind.Natural(usage.Limit), t.Name, kind.String())
		}
		m.add(reachedDesc, counter, float64(usage.Reached), t.Name, kind.String())
	}
}
