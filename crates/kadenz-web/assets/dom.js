// Views describe elements, and `patch` makes the document match. Elements that stay are kept, and
// with them the focus, the selection and the scroll position. A string is only ever text.

/**
 * @typedef {Record<string, string | number>} Style
 * @typedef {string | number | boolean | null | undefined | Style | ((event: never) => unknown)} Prop
 * @typedef {{ tag: string, props: Record<string, Prop>, children: Drawn[] }} Spec
 * @typedef {Spec | string} Drawn
 * @typedef {Drawn | false | null | undefined} Item
 * @typedef {Item | (Item | (Item | Item[])[])[]} Child
 */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, { identity: string, props: Record<string, Prop> }>} */
const drawnAs = new WeakMap();

/**
 * @param {string} selector A tag and its classes, as in `a.row`.
 * @param {Record<string, Prop> | null} props Attributes, `on…` handlers, `style`, and a `key` that
 *   tells the element from its siblings.
 * @param {Child[]} children
 * @returns {Spec}
 */
export function h(selector, props, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const all = { ...props, class: [...classes, props?.class].filter(Boolean).join(" ") || null };
  return { tag, props: { key: selector, ...all }, children: flatten(children) };
}

/**
 * The names of the classes that hold.
 * @param {Record<string, unknown>} wanted
 */
export function classes(wanted) {
  return Object.keys(wanted)
    .filter((name) => wanted[name])
    .join(" ");
}

/** @param {Child[]} children */
function flatten(children) {
  return /** @type {Drawn[]} */ (children.flat(3).filter(Boolean));
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  reconcile(parent, flatten(children));
}

/**
 * @param {Element} parent
 * @param {Drawn[]} children
 */
function reconcile(parent, children) {
  /** @type {Map<string, number>} */
  const repeats = new Map();
  const wanted = new Map(
    children.map((child) => {
      const name = typeof child === "string" ? "" : `${child.tag} ${child.props.key}`;
      repeats.set(name, (repeats.get(name) ?? 0) + 1);
      return [`${name} ${repeats.get(name)}`, child];
    }),
  );

  // What goes is removed first, so that what stays need not move, and lose the focus.
  /** @type {Map<string, Node>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const identity = drawnAs.get(node)?.identity ?? "";
    if (wanted.has(identity)) kept.set(identity, node);
    else node.remove();
  }

  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const [identity, child] of wanted) {
    const node = kept.get(identity) ?? create(parent, child);
    update(node, identity, child);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Element} parent
 * @param {Drawn} child
 */
function create(parent, child) {
  if (typeof child === "string") return document.createTextNode(child);
  const isDrawing = child.tag === "svg" || parent.namespaceURI === SVG;
  return isDrawing ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

/**
 * @param {Node} node
 * @param {string} identity
 * @param {Drawn} child
 */
function update(node, identity, child) {
  const before = drawnAs.get(node)?.props ?? {};
  drawnAs.set(node, { identity, props: typeof child === "string" ? {} : child.props });
  if (typeof child === "string") {
    if (node.nodeValue !== child) node.nodeValue = child;
    return;
  }

  const element = /** @type {HTMLElement} */ (node);
  // First, since a list's value can only be one of its options.
  reconcile(element, child.children);
  for (const name in { ...before, ...child.props }) {
    if (name !== "key" && child.props[name] !== before[name]) set(element, name, child.props[name]);
  }
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {Prop} value
 */
function set(element, name, value) {
  if (name.startsWith("on") || name === "value") {
    Reflect.set(element, name, value ?? null);
  } else if (value === null || value === undefined || value === false) {
    element.removeAttribute(name);
  } else if (typeof value === "object") {
    // The content security policy forbids the attribute `style`, and allows this.
    for (const [key, it] of Object.entries(value)) element.style.setProperty(key, String(it));
  } else {
    element.setAttribute(name, value === true ? "" : String(value));
  }
}
