// Builds elements, in which a string is only ever text, and brings the page in line with them.

const svgTags = new Set(["svg", "polyline", "polygon"]);
const handlers = /** @type {const} */ (["onclick", "onsubmit", "oninput"]);

/**
 * @param {string} tag with its classes after dots
 * @param {Record<string, string | number | boolean | undefined | ((event: Event) => void)>} attributes
 * @param {Child[]} children
 * @returns {Element}
 */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = svgTags.has(name) ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  if (classes.length > 0) element.setAttribute("class", classes.join(" "));
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, key, value);
    else if (value !== undefined && value !== false) element.setAttribute(key, value === true ? "" : String(value));
  }
  append(element, children);
  return element;
}

/** @param {Element} parent @param {Child} child */
function append(parent, child) {
  if (Array.isArray(child)) child.forEach((one) => append(parent, one));
  else if (child !== false && child !== undefined && child !== "") parent.append(child instanceof Node ? child : String(child));
}

/**
 * Changes as little as it can, so that focus, selection and scrolling stay. An element with a data-key is
 * never used for another key, so a button keeps its meaning while rows come and go.
 * @param {Element} parent @param {Child} content
 */
export function show(parent, content) {
  const focused = document.activeElement;
  merge(parent, h("div", {}, content));
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {Node} node */
const keyOf = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : null}`;

/** @param {Element} old @param {Element} fresh */
function merge(old, fresh) {
  const spare = Map.groupBy([...old.childNodes], keyOf);
  const wanted = [...fresh.childNodes].map((node) => update(spare.get(keyOf(node))?.shift(), node));
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  wanted.forEach((node, i) => old.childNodes[i] === node || old.insertBefore(node, old.childNodes[i] ?? null));
}

/** @param {ChildNode | undefined} old @param {ChildNode} fresh */
function update(old, fresh) {
  if (old instanceof Element && fresh instanceof Element) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    handlers.forEach((name) => Reflect.set(old, name, Reflect.get(fresh, name)));
    merge(old, fresh);
  } else if (old && old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
  return old ?? fresh;
}
