// Keeps what the host has reported while this page was open, and turns its counters into rates.

const keptMillis = 5 * 60_000;
/** Rows come in bursts of a checkpoint, so a rate is taken over at least this long. */
const smoothMillis = 3000;

/** @type {Map<string, Point[]>} */
const series = new Map();
let newest = 0;
/** Each sink as it was last reported, by timeline. @type {Map<string, Sink>} */
let lastSeen = new Map();

/** @param {string} key @param {number} time @param {number} value */
export function record(key, time, value) {
  const points = series.get(key) ?? [];
  if (time > (points.at(-1)?.[0] ?? 0)) points.push([time, value]);
  series.set(key, points);
}

/** @param {Pick<Pipeline, "tenant" | "name">} pipeline */
export const keyOf = (pipeline) => `pipeline ${pipeline.tenant} ${pipeline.name}`;

/** What one caller saw is not for the next. */
export function forget() {
  series.clear();
  lastSeen.clear();
}

/**
 * Sums grow by what each sink has counted since the answer before, so one that comes or goes with its counts makes no step in them.
 * @param {Overview} status
 */
export function remember(status) {
  if (Date.parse(status.time) <= newest && Date.parse(status.time) > newest - 15_000) return; // an answer that was overtaken
  newest = Date.parse(status.time);
  /** @param {string} key */
  const sum = (key) => values(key).at(-1)?.[1] ?? 0;
  /** @type {Map<string, number>} */
  const totals = new Map([["all rows", sum("all rows")], ["all staged", 0]]);
  for (const sink of status.sinks.filter((s) => s.writers + s.coordinators + s.rows + s.staged_seconds > 0)) {
    const owners = sink.pipeline ? [keyOf({ tenant: sink.tenant, name: sink.pipeline })] : [];
    const last = lastSeen.get(sink.timeline) ?? sink;
    const rises = { rows: sink.rows - last.rows, commits: sink.commits - last.commits, committing: sink.commit_seconds - last.commit_seconds };
    const restarted = Object.values(rises).some((n) => n < 0);
    for (const key of ["all", sink.timeline, ...owners]) {
      for (const [what, n] of Object.entries(rises)) {
        totals.set(`${key} ${what}`, (totals.get(`${key} ${what}`) ?? sum(`${key} ${what}`)) + (restarted ? 0 : n));
      }
      totals.set(`${key} staged`, Math.max(totals.get(`${key} staged`) ?? 0, sink.staged_seconds));
    }
  }
  lastSeen = new Map(status.sinks.map((sink) => [sink.timeline, sink]));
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
