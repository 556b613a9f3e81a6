// One pipeline: its charts, task groups, offsets and orders.

import { get, post, url } from "./api.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { exact, lagIn, rough, seconds } from "./format.js";
import { keyOf, latencies, rates, values } from "./history.js";
import { card, empty, facts, heading, loaded, log, problems, table, when } from "./parts.js";
import { sinkTable } from "./sink.js";
import { snapshot } from "./snapshot.js";

const shownOffsets = 100;

/** @param {Context} context @param {Pipeline} pipeline @param {string} verb @param {string} text @param {Group} [group] */
function orderButton(context, pipeline, verb, text, group) {
  const label = `${text} ${group ? `group ${group.id} of ` : ""}${pipeline.name}`;
  const onclick = () => context.order(label, async () => {
    /** @type {Details} */
    const after = await post(url`pipelines/${pipeline.name}/${verb}?tenant=${pipeline.tenant}`, group && JSON.stringify({ task_groups: [group.id] }));
    return `done, and it is ${after.state}`;
  });
  return h("button", { type: "button", "aria-label": label, onclick }, text);
}

/** A pipeline that runs and gets nowhere takes the state of its problem. @param {Overview} status @returns {Pipeline[]} */
export function judged(status) {
  const states = new Map(status.problems.filter((p) => p.kind === "pipeline").map((p) => [`${p.tenant} ${p.name}`, p.state]));
  return status.pipelines.map((p) => ({ ...p, state: states.get(`${p.tenant} ${p.name}`) ?? p.state }));
}

/** @param {Context} context @param {Pipeline} pipeline */
export const suspendOrResume = (context, pipeline) => (["suspended", "failed", "finished"].includes(pipeline.state)
  ? orderButton(context, pipeline, "resume", "Resume") : orderButton(context, pipeline, "suspend", "Suspend"));

/** @param {Context} context @param {Pipeline} pipeline */
const groups = (context, pipeline) => (pipeline.task_groups ? table(pipeline.task_groups, (g) => g.id, {
  Group: (g) => g.id,
  Partitions: (g) => h("span.text", {}, g.partitions.slice(0, 6).join(", "), g.partition_count > 6 && ` and ${exact(g.partition_count - 6)} more`),
  Started: (g) => when(context, g.started),
  "#Rollovers": (g) => g.rollovers,
  Error: (g) => h("span.text", {}, g.error),
  "#Order": (g) => orderButton(context, pipeline, "handoff", "Hand off", g),
}) : empty(`No task is reading. The pipeline is ${pipeline.state}.`));

/** @param {Details} details */
function offsets(details) {
  const all = Object.entries(details.offsets ?? {}).filter(([name]) => !/^(split|table|published)\//.test(name));
  return all.length === 0 ? empty("Nothing is committed yet.") : [
    table(all.slice(0, shownOffsets), ([name]) => name, { Partition: ([name]) => h("span.text", {}, name), Offset: ([, at]) => h("code.text", {}, JSON.stringify(at)) }, true),
    all.length > shownOffsets && empty(`And ${exact(all.length - shownOffsets)} more.`),
  ];
}

/** @param {Context} context @returns {Promise<Child>} */
export async function pipelinePage(context) {
  const [, tenant, name] = context.path;
  const { status } = context;
  const pipeline = judged(status).find((p) => p.tenant === tenant && p.name === name);
  if (!pipeline) return [h("h1", {}, "No such pipeline"), empty("It was terminated, or is another tenant's.")];
  const key = keyOf(pipeline);
  const sinks = status.sinks.filter((s) => s.tenant === tenant && s.pipeline === name);
  /** @type {Promise<Details>} */
  const details = get(url`pipelines/${name}?tenant=${tenant}`);
  const [splits, ...rest] = await Promise.all([
    details.then(snapshot, () => undefined),
    loaded("Committed offsets", details.then(offsets)),
    loaded("Log", log(context, tenant, (line) => line.pipeline === name || sinks.some((s) => s.label === line.sink))),
    loaded("Definition", details.then((d) => (d.definition ? h("pre.body", {}, JSON.stringify(d.definition, null, 2)) : empty("The journal does not have that of a pipeline which runs in the foreground.")))),
  ]);
  return [
    heading(name, pipeline.state, suspendOrResume(context, pipeline)),
    problems(context, status.problems.filter((p) => p.tenant === tenant && (p.kind === "pipeline" ? p.name === name : sinks.some((s) => s.timeline === p.timeline)))),
    h("div.charts", {},
      chart("Rows a second", rates(`${key} read`), rough),
      chart("Lag", values(`${key} lag ${pipeline.lag?.unit}`), lagIn(pipeline.lag?.unit)),
      chart("A commit takes", latencies(key), seconds)),
    splits,
    card("Since its host took it", facts([
      ["Tenant", tenant],
      ["Phase", pipeline.phase ?? "–"],
      ["Rows", `${exact(pipeline.rows_read)} read, ${exact(pipeline.rows_committed)} committed`],
      ["Last commit", when(context, pipeline.last_commit)],
      ["Restarts", pipeline.restarts],
    ])),
    card("Task groups", groups(context, pipeline)),
    card("Sinks", sinks.length > 0 ? sinkTable(context, sinks) : empty("None yet. Each table gets one when its columns are known.")),
    rest,
  ];
}
