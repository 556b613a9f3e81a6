// What several pages are made of.

import { get, url } from "./api.js";
import { h } from "./dom.js";
import { ago } from "./format.js";

const tones = {
  good: ["flowing", "running", "committed", "active", "finished"],
  warn: ["healing", "slow", "waiting", "retrying", "throttled", "suspended", "prepared", "dead letters", "went back", "untrusted", "WARN"],
  bad: ["stuck", "failed", "refused", "unattended", "unreadable", "skipped", "ERROR"],
};

/** @param {string} state */
export const toneOf = (state) => Object.entries(tones).find(([, states]) => states.includes(state))?.[0] ?? "plain";

/** @param {string} state */
export const badge = (state) => h(`span.badge.${toneOf(state)}`, {}, state.replace("_", " "));

/** @param {Context} context @param {string | undefined} time */
export const when = (context, time) => (time ? h("time", { datetime: time, title: time }, ago(time, context.status.time)) : "–");

/** @param {string} title @param {Child} content @param {Child} [tools] */
export const card = (title, content, tools) => h("section", { "data-key": title, "aria-label": title }, h("div.line", {}, h("h2", {}, title), tools), content);

/** @param {Child} text @param {string} [command] */
export const empty = (text, command) => h("div.empty", {}, h("p", {}, text), command && h("pre", {}, command));

/** Shows what the host has put in backquotes as code. @param {string} text */
export const prose = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));

/** @param {[string, Child][]} pairs */
export const facts = (pairs) => h("dl.body", {}, pairs.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/**
 * @template Row
 * @param {Row[]} rows @param {(row: Row, index: number) => string | number} keyOf
 * @param {Record<string, (row: Row) => Child>} columns by title, which starts with # for numbers
 */
export function table(rows, keyOf, columns, tall = false) {
  const cells = Object.entries(columns).map(([title, cell]) => ({ title: title.replace("#", ""), kind: title.startsWith("#") ? ".number" : "", cell }));
  return h(tall ? "div.scroll.tall" : "div.scroll", { tabindex: tall && 0 }, h("table", {},
    h("thead", {}, h("tr", {}, cells.map(({ title, kind }) => h(`th${kind}`, { scope: "col" }, title)))),
    h("tbody", {}, rows.map((row, i) => h("tr", { "data-key": keyOf(row, i) }, cells.map(({ kind, cell }) => h(`td${kind}`, {}, cell(row))))))));
}

/** @param {string} timeline @param {string | undefined} label */
export const sinkLink = (timeline, label) => h("a.text", { href: url`#/sink/${timeline}` }, label);

/** @param {string | undefined} tenant @param {string | undefined} name */
export const pipelineLink = (tenant, name) => h("a.text", { href: url`#/pipeline/${tenant}/${name}` }, name);

/** @param {string} title @param {string} state @param {Child} [tools] */
export const heading = (title, state, tools) => h("div.line", {}, h("h1", {}, title), h("span.rest", {}, badge(state)), tools);

const shownProblems = 50;

/** The gravest first. @param {Context} context @param {Problem[]} all */
export function problems(context, all) {
  /** @param {Problem} p */
  const subject = (p) => (p.timeline ? sinkLink(p.timeline, p.name) : p.kind === "pipeline" ? pipelineLink(p.tenant, p.name) : p.name);
  const sorted = all.toSorted((a, b) => toneOf(a.state).localeCompare(toneOf(b.state)));
  return all.length > 0 && card("Needs attention", [
    h("ul.problems", {}, sorted.slice(0, shownProblems).map((p) => h("li", { "data-key": [p.kind, p.tenant, p.name, p.state].join() },
      h("div.line", {}, badge(p.state), h("b.rest", {}, `${p.kind} `, subject(p)), h("span.faint", {}, p.tenant), p.since && h("span.faint", {}, when(context, p.since))),
      h("p", {}, p.reason),
      h("p.faint", {}, prose(p.remedy))))),
    all.length > shownProblems && empty(`And ${all.length - shownProblems} more, which this lists:`, "sinkhost status"),
  ]);
}

/** A part of a page, whose failure leaves the rest standing. @param {string} title @param {Promise<Child>} content */
export const loaded = async (title, content) => card(title, await content.catch((error) => empty(`This cannot be read now: ${error.message}`)));

/** The newest lines of a tenant's log that pass. @param {Context} context @param {string} tenant @param {(line: LogLine) => boolean} passes */
export async function log(context, tenant, passes) {
  /** @type {LogLine[]} */
  const lines = (await get(url`logs?tenant=${tenant}&limit=2000`)).lines.filter(passes).slice(-100).reverse();
  /** @param {LogLine} line */
  const fields = (line) => Object.entries(line).filter(([name]) => !["time", "level", "msg", "tenant"].includes(name))
    .map(([name, value]) => ` ${name}=${typeof value === "string" ? value : JSON.stringify(value)}`).join("");
  return lines.length === 0 ? empty("This host has no recent lines about it.") : table(lines, (line) => line.time, {
    Time: (line) => when(context, line.time),
    Level: (line) => badge(line.level),
    Message: (line) => h("span.text", {}, line.msg, h("code.faint", {}, fields(line))),
  }, true);
}
