// How far the snapshot of each table is, split by split, from the committed offsets of postgres-cdc.

import { h } from "./dom.js";
import { exact } from "./format.js";
import { card } from "./parts.js";

const mostCells = 1000;

/** @param {Details} pipeline @param {string} table @param {{splits: number, rows: number, finished: boolean}} backfill */
function progress(pipeline, table, backfill) {
  /** @param {string} split */
  const committed = (split) => Object.hasOwn(Object(pipeline.offsets?.[`split/${split}`]), "snapshot");
  const reading = new Set(pipeline.task_groups?.map((group) => group.partitions.find((split) => !committed(split))));
  const states = Array.from({ length: backfill.splits }, (_, i) => `${table}#${i}`).map((split) => (backfill.finished || committed(split) ? "committed" : reading.has(split) ? "reading" : "waiting"));
  const each = Math.ceil(states.length / mostCells);
  const cells = [];
  for (let i = 0; i < states.length; i += each) {
    /** @type {string[]} */
    const part = states.slice(i, i + each);
    const state = ["reading", "waiting"].find((s) => part.includes(s)) ?? "committed";
    cells.push(h(`i.${state}`, { title: `${each > 1 ? `splits ${i} to ${i + part.length - 1}` : `split ${i}`}: ${state}` }));
  }
  const done = states.filter((state) => state === "committed").length;
  const next = states.flatMap((state, i) => (state === "reading" ? [i] : []));
  return [
    h("h3", {}, table),
    h("div.body", {},
      h("div.cells", { "aria-hidden": "true" }, cells),
      h("p.faint", {}, `${exact(done)} of ${exact(states.length)} splits are committed, of about ${exact(backfill.rows)} rows.`, next.length > 0 && ` Next to commit: ${next.join(", ")}.`)),
  ];
}

/** @param {Details} pipeline @returns {Child} */
export function snapshot(pipeline) {
  const tables = Object.entries(pipeline.offsets ?? {}).flatMap(([name, value]) => {
    const backfill = Object(value);
    return name.startsWith("backfill/") && backfill.splits > 0 ? [progress(pipeline, name.slice("backfill/".length), backfill)] : [];
  });
  return tables.length > 0 && card("Snapshot", tables);
}
