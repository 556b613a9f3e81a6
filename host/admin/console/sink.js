// One sink: its charts, epochs, dead letters and log.

import { get, getText, url } from "./api.js";
import { chart, present, spark } from "./chart.js";
import { h } from "./dom.js";
import { bytes, exact, rough, seconds } from "./format.js";
import { latencies, rates, values } from "./history.js";
import { badge, card, empty, facts, heading, loaded, log, pipelineLink, problems, sinkLink, table, when } from "./parts.js";

const shownEpochs = 60;
const shownLetters = 20;

/** @param {Sink} sink */
const connectorOf = (sink) => (sink.connector ? [sink.connector, " ", h("span.faint", {}, sink.versions?.join(", "))] : "–");

/** @param {Context} context @param {Sink[]} sinks */
export const sinkTable = (context, sinks) => table(sinks, (s) => s.timeline, {
  Sink: (s) => sinkLink(s.timeline, s.label),
  Tenant: (s) => s.tenant,
  State: (s) => badge(s.state),
  Connector: connectorOf,
  "#Writers": (s) => s.writers,
  "#Rows a second": (s) => spark(rates(`${s.timeline} rows`)),
  "#Commit takes": (s) => present(latencies(s.timeline), seconds),
  "#Last commit": (s) => when(context, s.last_commit),
  "#Dead letters": (s) => exact(s.dead_letters),
});

/** @param {Context} context @param {Sink} sink */
async function epochs(context, sink) {
  /** @type {Epoch[]} */
  const all = (await get(url`timelines/${sink.timeline}`)).epochs;
  if (all.length === 0) return empty("No epochs are recorded. Only coordinated ones are; in local mode each checkpoint commits by itself.");
  // Writers may run far ahead of a commit that is stuck, which must stay in sight.
  const shown = all.filter((e, i) => i >= all.length - shownEpochs || e.state === "prepared");
  const stuck = shown.filter((e) => e.state === "prepared" && e.failure);
  return [
    h("div.body.cells", { "aria-hidden": "true" }, shown.map((e) => h(`i.${e.failure ? "failing" : e.state}`, { title: `${e.epoch}: ${e.state}` }))),
    table([...new Set([...stuck, ...shown.toReversed()])], (e) => `${e.epoch} ${e.state}`, {
      Epoch: (e) => e.epoch,
      State: (e) => badge(e.state),
      "#Stages": (e) => e.stages,
      "#Rows": (e) => exact(e.rows),
      Changed: (e) => when(context, e.changed),
      Note: (e) => h("span.text", {}, e.leftover && "Not yet removed from the target. ", e.failure),
    }, true),
  ];
}

/** @param {Sink} sink */
async function letters(sink) {
  if (sink.dead_letters === 0) return empty(["None. With ", h("code", {}, "on_error = dead-letter"), ", rows that the target cannot hold are kept here, and the others are delivered."]);
  const lines = (await getText(url`timelines/${sink.timeline}/dead-letters?limit=${String(shownLetters)}`)).split("\n").filter(Boolean);
  // The row stays as the host spelled it, since parsing would round its numbers.
  const marker = ',"row":';
  const rows = lines.map((line) => ({ .../** @type {Letter} */ (JSON.parse(line)), row: line.slice(line.indexOf(marker) + marker.length, -1) }));
  return [
    table(rows, (l) => l.id, {
      Epoch: (l) => l.epoch,
      Column: (l) => l.column,
      Reason: (l) => h("span.text", {}, l.reason),
      Row: (l) => h("code.text", {}, l.row.length > 500 ? `${l.row.slice(0, 500)}…` : l.row),
    }, true),
    empty(`The first ${rows.length} of ${exact(sink.dead_letters)}. To mend them and feed them back, start with:`, `sinkhost sink dead-letters export ${sink.timeline} > bad.jsonl`),
  ];
}

/** @param {Context} context @returns {Promise<Child>} */
export async function sinkPage(context) {
  const sink = context.status.sinks.find((s) => s.timeline === context.path[1]);
  if (!sink) return [h("h1", {}, "No such sink"), empty("It was forgotten, or is another tenant's.")];
  return [
    heading(sink.label, sink.state),
    problems(context, context.status.problems.filter((p) => p.timeline === sink.timeline)),
    h("div.charts", {},
      chart("Rows a second", rates(`${sink.timeline} rows`), rough),
      chart("Commit lag", values(`${sink.timeline} staged`), seconds),
      chart("A commit takes", latencies(sink.timeline), seconds)),
    card("On this host", facts([
      ["Tenant", sink.tenant],
      ["Written by", sink.pipeline ? ["the pipeline ", pipelineLink(sink.tenant, sink.pipeline)] : "a gRPC client"],
      ["Connector", connectorOf(sink)],
      ["Streams", `writers: ${sink.writers}, coordinators: ${sink.coordinators}`],
      ["Received", `${exact(sink.rows)} rows, ${bytes(sink.bytes)}`],
      ["Last commit", when(context, sink.last_commit)],
      ["Last error", sink.last_error ? [when(context, sink.last_error.at), `: ${sink.last_error.error}`] : "none since the host started"],
    ])),
    await Promise.all([
      loaded("Epochs", epochs(context, sink)),
      loaded("Dead letters", letters(sink)),
      loaded("Log", log(context, sink.tenant, (line) => line.sink === sink.label)),
    ]),
  ];
}
