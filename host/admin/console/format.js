// Spells numbers and times for people.

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const exact = (n) => n.toLocaleString("en");

/** @param {number} n */
export const rough = (n) => short.format(n);

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${Number((n / 1024 ** power).toFixed(power ? 1 : 0))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} n */
export function seconds(n) {
  if (n > 0 && n < 1) return `${Math.ceil(n * 1000)} ms`;
  if (n < 120) return `${Number(n.toFixed(n < 10 ? 1 : 0))} s`;
  if (n < 7200) return `${Math.round(n / 60)} min`;
  return n < 172_800 ? `${Math.round(n / 3600)} h` : `${Math.round(n / 86_400)} days`;
}

/** @param {string | undefined} unit of a pipeline's lag @returns {(n: number) => string} */
export const lagIn = (unit) => (unit === "bytes" ? bytes : unit === "seconds" ? seconds : (n) => `${rough(n)} ${unit ?? ""}`);

/** Both times are the host's, so the browser's clock does not matter. @param {string} then @param {string} now */
export function ago(then, now) {
  const passed = Math.round((Date.parse(now) - Date.parse(then)) / 1000);
  return passed < 2 ? "just now" : `${seconds(passed)} ago`;
}
