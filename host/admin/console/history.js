// Keeps what the host has reported while this page was open, and turns its counters into rates.

const keptMillis = 5 * 60_000;
/** Rows come in bursts of a checkpoint, so a rate is taken over at least this long. */
const smoothMillis = 3000;

/** @type {Map<string, Point[]>} */
const series = new Map();
let newest = 0;

/** @param {string} key @param {number} time @param {number} value */
export function record(key, time, value) {
  const points = series.get(key) ?? [];
  if (time > (points.at(-1)?.[0] ?? 0)) points.push([time, value]);
  series.set(key, points);
}

/** @param {Pick<Pipeline, "tenant" | "name">} pipeline */
export const keyOf = (pipeline) => `pipeline ${pipeline.tenant} ${pipeline.name}`;

/** @param {Overview} status */
export function remember(status) {
  newest = Date.parse(status.time);
  /** @type {Map<string, number>} */
  const totals = new Map([["all rows", 0]]);
  for (const sink of status.sinks.filter((s) => s.writers + s.coordinators + s.rows + s.staged_seconds > 0)) {
    const owners = sink.pipeline ? [keyOf({ tenant: sink.tenant, name: sink.pipeline })] : [];
    for (const key of ["all", sink.timeline, ...owners]) {
      for (const [what, n] of Object.entries({ rows: sink.rows, commits: sink.commits, committing: sink.commit_seconds })) {
        totals.set(`${key} ${what}`, (totals.get(`${key} ${what}`) ?? 0) + n);
      }
      totals.set(`${key} staged`, Math.max(totals.get(`${key} staged`) ?? 0, sink.staged_seconds));
    }
  }
  for (const pipeline of status.pipelines) {
    totals.set(`${keyOf(pipeline)} read`, pipeline.rows_read);
    if (pipeline.lag) totals.set(`${keyOf(pipeline)} lag ${pipeline.lag.unit}`, pipeline.lag.total);
  }
  totals.forEach((value, key) => record(key, newest, value));
  for (const [key, points] of series) {
    while (points.length > 0 && points[0][0] < newest - keptMillis) points.shift();
    if (points.length === 0) series.delete(key);
  }
}

/** The times that charts span: what is known, and at least half a minute. @returns {[number, number]} */
export const span = () => [Math.min(series.get("all rows")?.[0][0] ?? newest, newest - 30_000), newest];

/** The last value, unless it is out of date. @param {Point[]} points */
export const latest = (points) => points.findLast(([time]) => time > newest - 15_000)?.[1];

/** @param {string} key */
export const values = (key) => series.get(key) ?? [];

/** A counter's rise a second. One that has fallen has started again, which leaves a gap. @param {string} key @returns {Point[]} */
export function rates(key) {
  const points = values(key);
  let from = 0;
  return points.flatMap(([time, value], i) => {
    while (from + 1 < i && points[from + 1][0] <= time - smoothMillis) from++;
    const [then, before] = points[from];
    return time > then && value >= before ? [/** @type {Point} */ ([time, ((value - before) * 1000) / (time - then)])] : [];
  });
}

/** The mean time of the commits of each moment that had any. @param {string} key @returns {Point[]} */
export function latencies(key) {
  const counts = new Map(rates(`${key} commits`));
  return rates(`${key} committing`).flatMap(([time, spent]) => {
    const count = counts.get(time);
    return count ? [/** @type {Point} */ ([time, spent / count])] : [];
  });
}
