// The first page: what needs attention, and everything that flows.

import { chart, present, spark } from "./chart.js";
import { h } from "./dom.js";
import { exact, lagIn, rough, seconds } from "./format.js";
import { keyOf, latencies, rates, values } from "./history.js";
import { badge, card, empty, pipelineLink, problems, table, when } from "./parts.js";
import { judged, suspendOrResume } from "./pipeline.js";
import { sinkTable } from "./sink.js";

const shownRows = 200;
const order = ["stuck", "failed", "unattended", "healing", "retrying", "slow", "waiting", "flowing", "running", "starting", "idle"];
let filter = "";

/**
 * @template {{state: string, tenant: string}} Row
 * @param {Row[]} all @param {(row: Row) => string} nameOf @param {(rows: Row[]) => Child} draw
 */
function filtered(all, nameOf, draw) {
  /** @param {Row} row */
  const rank = (row) => (order.includes(row.state) ? order.indexOf(row.state) : order.length);
  const rows = all.filter((row) => `${nameOf(row)} ${row.tenant} ${row.state}`.toLowerCase().includes(filter.toLowerCase())).sort((a, b) => rank(a) - rank(b));
  return [
    rows.length > 0 ? draw(rows.slice(0, shownRows)) : empty(`None has “${filter}” in its name, tenant or state.`),
    rows.length > shownRows && empty(`And ${exact(rows.length - shownRows)} more. The filter finds them.`),
  ];
}

/** @param {Context} context */
const pipelines = (context) => filtered(judged(context.status), (p) => p.name, (rows) => table(rows, keyOf, {
  Pipeline: (p) => pipelineLink(p.tenant, p.name),
  Tenant: (p) => p.tenant,
  State: (p) => [badge(p.state), " ", p.state === "running" && h("span.faint", {}, p.phase)],
  "#Rows a second": (p) => spark(rates(`${keyOf(p)} read`)),
  "#Lag": (p) => (p.lag ? lagIn(p.lag.unit)(p.lag.total) : "–"),
  "#Commit takes": (p) => present(latencies(keyOf(p)), seconds),
  "#Committed": (p) => exact(p.rows_committed),
  "#Last commit": (p) => when(context, p.last_commit),
  "#Order": (p) => suspendOrResume(context, p),
}));

/** @param {Context} context @returns {Child} */
export function overview(context) {
  const { status } = context;
  const count = status.problems.length;
  /** @param {Event} event */
  const oninput = (event) => {
    filter = /** @type {HTMLInputElement} */ (event.target).value;
    context.redraw();
  };
  return [
    h("div.line", { "data-key": "heading" },
      h("h1", {}, "Overview"),
      h("span.rest", {}, count > 0 ? h("span.badge.bad", {}, `${count} ${count === 1 ? "problem" : "problems"}`) : h("span.badge.good", {}, "nothing needs attention")),
      h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter by name, tenant or state", value: filter, oninput })),
    problems(context, status.problems),
    h("div.charts", {},
      chart("Rows a second", rates("all rows"), rough),
      chart("Commit lag", values("all staged"), seconds),
      chart("A commit takes", latencies("all"), seconds)),
    card("Pipelines", status.pipelines.length > 0 ? pipelines(context)
      : empty("No pipelines yet. A pipeline reads files, a table or a topic by itself. Start one from its YAML file:", "sinkhost pipeline apply orders.yaml")),
    card("Sinks", status.sinks.length > 0 ? filtered(status.sinks, (s) => `${s.label} ${s.connector ?? ""}`, (rows) => sinkTable(context, rows))
      : empty("No sinks yet. One appears when a pipeline starts, or when a client such as Flink opens a stream on this host's gRPC port."),
    status.shared_journal && h("span.faint", {}, "Streams and rates are this host's. A closed sink may be open on another.")),
  ];
}
