// What each tenant uses of its quotas, and what it is granted.

import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes, exact, seconds } from "./format.js";
import { latest, rates, record } from "./history.js";
import { card, empty, facts, table } from "./parts.js";

/** @param {number} n */
const perSecond = (n) => `${bytes(n)}/s`;

/** How each quota is spelled, and whether it is a rate, or bounds each thing by itself. @type {Record<string, [(n: number) => string, "held" | "rate" | "each"]>} */
const kinds = {
  cpu: [(n) => `${n.toFixed(2)} cores`, "rate"],
  memory: [bytes, "held"],
  bytes_per_second: [perSecond, "rate"],
  disk: [bytes, "held"],
  streams: [exact, "held"],
  connections: [exact, "held"],
  open_files: [exact, "held"],
  modules: [exact, "held"],
  compiles: [exact, "held"],
  log_bytes_per_second: [perSecond, "rate"],
  instance_memory: [bytes, "each"],
  module_size: [bytes, "each"],
  call_time: [seconds, "each"],
};

/** @param {Context} context @param {Tenant} tenant */
function quotas(context, tenant) {
  const rows = Object.entries(kinds).map(([name, [spell, kind]]) => {
    const { used, limit, reached } = tenant.quotas[name];
    const key = `tenant ${tenant.name} ${name}`;
    if (kind === "rate") record(key, Date.parse(context.status.time), used);
    return { name, spell, limit, reached, used: { held: used, rate: latest(rates(key)), each: undefined }[kind] };
  });
  return table(rows, (q) => q.name, {
    Quota: (q) => h("code", {}, q.name),
    "#Used": (q) => (q.used === undefined ? "–" : q.spell(q.used)),
    "#Limit": (q) => (q.limit === undefined ? "none" : q.spell(q.limit)),
    Share: (q) => q.used !== undefined && Boolean(q.limit) && [
      h("meter", { value: q.used / Number(q.limit), low: 0.75, high: 0.9, optimum: 0, "aria-label": `${q.name} of ${tenant.name}` }),
      ` ${Math.round((100 * q.used) / Number(q.limit))}%`,
    ],
    "#Times reached": (q) => (q.reached > 0 ? h("span.badge.warn", {}, exact(q.reached)) : "0"),
  });
}

/** @param {Context} context @returns {Promise<Child>} */
export async function tenantsPage(context) {
  /** @type {{tenants: Tenant[]}} */
  const { tenants } = await get("tenants");
  /** @param {string[] | undefined} items */
  const listed = (items) => (items?.length ? h("code", {}, items.join(", ")) : "none");
  return [
    h("h1", {}, "Tenants"),
    tenants.map((t) => card(t.name, [
      facts([["Addresses", listed(t.allow_net)], ["Folders", listed(t.allow_dir)], ["Secrets", listed(t.secrets?.map((s) => s.name))]]),
      quotas(context, t),
    ])),
    !context.status.caller && tenants.every((t) => t.name === "default") && card("More tenants",
      empty("A tenant has its own token, grants and quotas. This adds one to a file for sinkhost serve --config:", "sinkhost tenant token acme --config sinkhost.yaml")),
  ];
}
