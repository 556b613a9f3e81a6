// Draws series over the time that the history spans.

import { h } from "./dom.js";
import { rough, seconds } from "./format.js";
import { latest, span } from "./history.js";

/** @param {Point[]} points */
const peakOf = (points) => Math.max(0, ...points.map(([, value]) => value));

/** @param {string} kind @param {Point[]} points */
function plot(kind, points) {
  const [from, to] = span();
  const peak = peakOf(points) || 1;
  const xy = points.map(([time, value]) => [(((time - from) / (to - from)) * 100).toFixed(1), (100 - (value / peak) * 96).toFixed(1)]);
  return h(`svg.${kind}`, { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, xy.length > 1 && [
    h("polygon", { points: [[xy[0][0], 100], ...xy, [xy[xy.length - 1][0], 100]].join(" ") }),
    h("polyline", { points: xy.join(" ") }),
  ]);
}

/** @param {Point[]} points @param {(n: number) => string} spell */
export function present(points, spell) {
  const value = latest(points);
  return value === undefined ? "–" : spell(value);
}

/** Its figures are text, so that nothing is told by the picture alone. @param {string} title @param {Point[]} points @param {(n: number) => string} spell */
export function chart(title, points, spell) {
  const [from, to] = span();
  return h("figure", {},
    h("figcaption", {}, title, h("b", {}, present(points, spell))),
    plot("plot", points),
    h("div.axis", {}, h("span", {}, `${seconds((to - from) / 1000)} ago`), h("span", {}, points.length > 0 ? `peak ${spell(peakOf(points))}` : "nothing yet"), h("span", {}, "now")));
}

/** A rate with its recent past, for a table. @param {Point[]} points */
export const spark = (points) => [plot("spark", points), h("span.rate", {}, present(points, rough))];
