// What a host that asks for credentials shows first.

import { token } from "./api.js";
import { h } from "./dom.js";
import { card, empty } from "./parts.js";

/** @param {string} refusal why the host did not take the last token, if one was sent @param {() => void} again @returns {Child} */
export function signInPage(refusal, again) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")).trim());
    again();
  };
  return [
    h("h1", {}, "Sign in"),
    card("This host asks for a token", [
      h("form.body.line", { onsubmit },
        h("label", {}, "Token ", h("input", { type: "password", name: "token", size: 50, required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "off" })),
        h("button", {}, "Sign in"),
        h("span.text", { role: "alert" }, refusal)),
      empty("The operator's token shows everything, and a tenant's its own. It is kept only in this tab. To mint one:", "sinkhost tenant token --operator --config sinkhost.yaml"),
    ]),
  ];
}
