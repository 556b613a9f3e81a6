// The admin API. The token stays in this tab, and is sent only as a header.

const tokenKey = "sinkhost-token";

export const token = {
  get: () => sessionStorage.getItem(tokenKey) ?? "",
  /** @param {string} text */
  set: (text) => sessionStorage.setItem(tokenKey, text),
};

/** An answer of the host other than 200. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Puts values into a path or a query as text.
 * @param {TemplateStringsArray} parts @param {(string | undefined)[]} values
 */
export const url = (parts, ...values) => String.raw(parts, ...values.map((value) => encodeURIComponent(value ?? "")));

/** @param {string} path @param {RequestInit} request */
async function call(path, request) {
  const response = await fetch(`v1/${path}`, { ...request, headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {} });
  if (!response.ok) {
    const outcome = await response.json().catch(() => ({}));
    throw new Refusal(response.status, outcome.error ?? `the host answered ${response.status}`);
  }
  return response;
}

/** @param {string} path */
export const getText = async (path) => (await call(path, { signal: AbortSignal.timeout(15_000) })).text();

/** @param {string} path */
export const get = async (path) => JSON.parse(await getText(path));

/** @param {string} path @param {Blob | string} [body] */
export const post = async (path, body) => (await call(path, { method: "POST", body })).json();
