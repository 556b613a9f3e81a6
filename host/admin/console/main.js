// Asks the host how it stands, again and again, and shows the page that the address names.

import { get, Refusal, token } from "./api.js";
import { connectorsPage } from "./connectors.js";
import { h, show } from "./dom.js";
import { forget, remember } from "./history.js";
import { overview } from "./overview.js";
import { pipelinePage } from "./pipeline.js";
import { signInPage } from "./signin.js";
import { sinkPage } from "./sink.js";
import { tenantsPage } from "./tenants.js";

/** @type {Map<string, (context: Context) => Child | Promise<Child>>} */
const pages = new Map(Object.entries({ sink: sinkPage, pipeline: pipelinePage, connectors: connectorsPage, tenants: tenantsPage }));
const [header, trouble, main, notice] = ["header", "trouble", "page", "notice"].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));

/** Rises with each refresh, so that a slow one cannot draw over a later one. */
let turn = 0;
let timer = 0;
let shownAddress = location.hash;
/** @type {Set<string>} */
const ordering = new Set();

function pathOf() {
  try {
    return location.hash.slice(2).split("/").map(decodeURIComponent);
  } catch {
    return [""];
  }
}

/** @param {Overview} [status] */
function showHeader(status) {
  const signOut = () => {
    token.set("");
    location.reload();
  };
  show(header, [
    h("strong", {}, h("img", { src: "console/icon.svg", alt: "" }), "sinkhost"),
    status && h("nav", {}, Object.entries({ "": "Overview", connectors: "Connectors", tenants: "Tenants" }).map(([path, text]) =>
      h("a", { href: `#/${path}`, "aria-current": pathOf()[0] === path && "page" }, text))),
    status && h("span.faint", {}, [status.caller ? `tenant ${status.caller}` : "operator", status.version, status.engine].join(" · ")),
    status && token.get() && h("button", { type: "button", onclick: signOut }, "Sign out"),
  ]);
}

/** @param {string} tone @param {string} text */
function tell(tone, text) {
  show(notice, h(`p.${tone}`, {}, text, " ", h("button", { type: "button", onclick: () => show(notice, []) }, "Dismiss")));
}

/** @type {Context["order"]} */
async function order(doing, run) {
  if (ordering.has(doing)) return;
  ordering.add(doing);
  tell("warn", `${doing}…`);
  await run().then((outcome) => tell("good", `${doing}: ${outcome}.`), (error) => tell("bad", `${doing} has failed: ${error.message}`));
  ordering.delete(doing);
  void refresh();
}

/** @param {Overview} status @param {number} own the turn that it belongs to */
async function draw(status, own) {
  const path = pathOf();
  const content = await (pages.get(path[0]) ?? overview)({ status, path, order, redraw: () => void draw(status, turn) });
  if (own !== turn) return;
  const moved = shownAddress !== location.hash || main.querySelector("[name=token]");
  if (moved) show(main, []);
  showHeader(status);
  show(main, content);
  show(trouble, []);
  document.title = `${status.problems.length > 0 ? `(${status.problems.length}) ` : ""}${main.querySelector("h1")?.textContent} · sinkhost`;
  if (moved) {
    shownAddress = location.hash;
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

/** @param {Refusal} refusal */
function askForToken(refusal) {
  const reason = token.get() && refusal.message;
  token.set("");
  forget();
  showHeader();
  [trouble, notice].forEach((part) => show(part, []));
  show(main, signInPage(reason, refresh));
  document.title = "Sign in · sinkhost";
  main.querySelector("input")?.focus();
}

/** A slow host is asked less often, and one that wants a token not again, since it logs each refusal. */
async function refresh() {
  clearTimeout(timer);
  const own = ++turn;
  const began = performance.now();
  try {
    /** @type {Overview} */
    const status = await get("status");
    remember(status);
    await draw(status, own);
  } catch (error) {
    if (own !== turn) return;
    if (error instanceof Refusal && error.status === 401) return askForToken(error);
    show(trouble, `${error instanceof Refusal ? `The host refuses: ${error.message}` : "The host does not answer"}. What is shown may be out of date.`);
  }
  if (own === turn) timer = setTimeout(refresh, Math.min(Math.max(document.hidden ? 10_000 : 1000, 4 * (performance.now() - began)), 15_000));
}

addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => document.hidden || main.querySelector("[name=token]") || refresh());
void refresh();
