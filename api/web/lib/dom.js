// The one way into the document. Whatever a string holds, it becomes a text node or an attribute's value.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Children} Child */
/** @typedef {{ [index: number]: Child, length: number, flat: unknown }} Children */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Properties */

const HANDLERS = /** @type {const} */ (["onclick", "onchange", "oninput", "onsubmit"]);

/**
 * Spells out the characters that are invisible, reorder text or drive a terminal.
 * @param {string} text
 */
export function visible(text) {
  return text.replaceAll("\r\n", "\n").replace(/[^\P{Cc}\n\t]|[\p{Cf}\p{Zl}\p{Zp}]/gu, (found) => {
    const hex = (found.codePointAt(0) ?? 0).toString(16);
    return hex.length <= 2 ? `\\x${hex.padStart(2, "0")}` : `\\u${hex.padStart(4, "0")}`;
  });
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Properties} properties Attributes, and handlers such as `onclick`.
 * @param {...Child} children
 */
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") {
      Object.assign(element, { [name]: value });
    } else if (value === true) {
      element.setAttribute(name, "");
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, name === "value" ? String(value) : visible(String(value)));
    }
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

/**
 * Makes an element's content that of `children`. What is already there stays, and with it the focus, the selection and
 * what the reader has opened. Items of a list are told apart by `data-key`, and one with `data-fixed` is left as it is.
 * @param {Element} parent
 * @param {...Child} children
 */
export function update(parent, ...children) {
  reconcile(parent, nodes(children));
}

/**
 * @param {Child} child
 * @returns {Node[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return typeof child === "string" || typeof child === "number" ? [new Text(visible(String(child)))] : [];
}

/**
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function reconcile(parent, wanted) {
  const [old, names] = [new Map(named([...parent.childNodes])), new Map(named(wanted))];
  for (const [name, node] of old) if (!names.has(name)) parent.removeChild(node);
  let next = parent.firstChild;
  for (const [name, model] of names) {
    const node = old.get(name) ?? model;
    if (node !== model) patch(node, model);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Names each node by its tag, its key and how many such came before it.
 * @param {Node[]} all
 * @returns {[string, Node][]}
 */
function named(all) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return all.map((node) => {
    const kind = `${node.nodeName} ${node instanceof HTMLElement ? (node.dataset.key ?? "") : ""}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    return [`${seen.get(kind)} ${kind}`, node];
  });
}

/**
 * @param {Node} node
 * @param {Node} model
 */
function patch(node, model) {
  if (node instanceof HTMLElement && "fixed" in node.dataset) return;
  if (!(node instanceof Element && model instanceof Element)) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...model.getAttributeNames()])) {
    const value = model.getAttribute(name);
    if (name === "open" || name === "style" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  if (node instanceof HTMLElement && model instanceof HTMLElement) {
    for (const name of HANDLERS) Object.assign(node, { [name]: model[name] });
    if (node.style.cssText !== model.style.cssText) node.style.cssText = model.style.cssText;
  }
  if (node instanceof HTMLInputElement && model instanceof HTMLInputElement) node.checked = model.checked;
  reconcile(node, [...model.childNodes]);
}
