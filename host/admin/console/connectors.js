// Every version of each connector, with what it asks for, and upload and rollback.

import { get, post, url } from "./api.js";
import { h } from "./dom.js";
import { bytes } from "./format.js";
import { badge, card, empty, table, when } from "./parts.js";

/** @param {{plugins: Version[]}} answer */
const nowActive = ({ plugins: [v] }) => `${v.name} ${v.version} is ${v.state}. Open streams move at their next checkpoint`;

/** @param {Context} context @param {Tenant[]} tenants */
function upload(context, tenants) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const form = new FormData(/** @type {HTMLFormElement} */ (event.target));
    const file = /** @type {File} */ (form.get("module"));
    context.order(`Upload ${file.name}`, async () => nowActive(await post(url`plugins?tenant=${String(form.get("tenant") ?? "")}`, file)));
  };
  return h("form.body.line", { onsubmit },
    h("label", {}, "Module ", h("input", { type: "file", name: "module", accept: ".wasm", required: true })),
    !context.status.caller && h("label", {}, "for ", h("select", { name: "tenant" },
      h("option", { value: "" }, "all tenants"), tenants.map((t) => h("option", { "data-key": t.name, value: t.name }, t.name)))),
    h("button", {}, "Upload"),
    h("span.faint", {}, "It is checked and compiled, and then becomes the active version."));
}

/** What the manifest declares. The tenant's grants are what holds. @param {Version} version */
function asks(version) {
  /** @param {(property: {type?: string, secret?: boolean}) => boolean} passes */
  const named = (passes) => (version.properties ?? []).filter(passes).map((p) => p.name);
  const all = Object.entries({
    "Always connects to": version.addresses ?? [],
    "The addresses in": named((p) => p.type === "address"),
    "The folders in": named((p) => p.type === "folder"),
    "The folders or URLs in": named((p) => p.type === "location"),
    "The secrets": named((p) => p.secret === true),
  }).filter(([, names]) => names.length > 0);
  return all.length === 0 ? "no address, folder or secret" : all.map(([what, names]) => h("div.text", {}, h("span.faint", {}, what, " "), h("code", {}, names.join(", "))));
}

/** @param {Context} context @param {Version} version @param {Version[]} line its connector's versions, the latest first */
function activate(context, version, line) {
  const { caller } = context.status;
  if (!["kept", "withdrawn"].includes(version.state) || (caller && version.tenant !== caller)) return false;
  const verb = version.state === "kept" && line.some((v) => v.state === "active") ? "Roll back" : "Activate";
  const label = `${verb} ${version.name} ${verb === "Roll back" ? "to " : ""}${version.version}`;
  const onclick = () => {
    if (!confirm(`${label} (${version.sha256.slice(0, 12)}), for ${version.tenant ?? "all tenants"}?`)) return;
    context.order(label, async () => nowActive(await post(url`plugins/${version.name}/rollback?tenant=${version.tenant}&to=${`sha256:${version.sha256}`}`)));
  };
  return h("button", { type: "button", "aria-label": label, onclick }, verb);
}

/** @param {Context} context @returns {Promise<Child>} */
export async function connectorsPage(context) {
  /** @type {[{plugins: Version[], refused?: {reason: string}[]}, {tenants: Tenant[]}]} */
  const [{ plugins, refused }, { tenants }] = await Promise.all([get("plugins?all=true"), get("tenants")]);
  const lines = Map.groupBy(plugins, (v) => (v.tenant ? `${v.name}, of tenant ${v.tenant}` : v.name));
  return [
    h("h1", {}, "Connectors"),
    card("Upload a version", upload(context, tenants)),
    refused && card("Refused modules", h("ul.problems", {}, refused.map((r) => h("li", {}, r.reason)))),
    plugins.length === 0 && card("No connectors", empty("This host has found none beside its binary or in a --plugins folder. Upload one, or start your own:", "sinkhost plugin new acme --lang go")),
    [...lines].sort(([a], [b]) => a.localeCompare(b)).map(([title, line]) => card(title, table(line, (v) => v.sha256, {
      Version: (v) => [v.version, " ", h("code.faint", { title: v.sha256 }, v.sha256.slice(0, 12))],
      State: (v) => badge(v.state),
      Guarantee: (v) => v.guarantee,
      "Asks for": asks,
      "Signed by": (v) => (v.signers.length > 0 ? v.signers.map((key) => h("div", {}, h("code", { title: key }, key.slice(0, 20)))) : "nobody"),
      "#Size": (v) => bytes(v.size),
      "#Arrived": (v) => when(context, v.arrived),
      "#Order": (v) => activate(context, v, line),
    }), h("span.faint.text", {}, line[0].description))),
  ];
}
