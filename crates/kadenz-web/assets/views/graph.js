// A tree as a graph. The server says where everything lies; this draws it in its present state.

/** @import { Spec } from "../dom.js" */
/** @import { Route } from "../route.js" */
/** @import { Edge, Key, Rectangle, Sections, Tile, TreeNode } from "../sections.js" */
/** @import { Reading } from "./reading.js" */

import { classes, h } from "../dom.js";
import { icon } from "../icons.js";
import { adjust, changed } from "../route.js";
import { viewport } from "../viewport.js";
import { badge, iconButton, loading, mark, tag, toneOf } from "../widgets.js";
import { timeOf } from "./reading.js";

/**
 * @typedef {object} Scene
 * @property {Route} route
 * @property {Reading} reading
 * @property {ReturnType<Reading["litPath"]>} lit
 * @property {Record<string, string[]>} wiring
 */

const ARROWHEAD = 8;
/** Of a frame, only its head need be in sight. */
const HEAD = { width: 360, height: 78 };

/**
 * @param {Route} route
 * @param {Sections} sections
 * @param {Reading} reading
 */
export function graph(route, { graph, wiring = {} }, reading) {
  if (!graph) return loading();
  const scene = { route, reading, wiring, lit: reading.litPath() };

  const wanted = route.query.part ?? reading.faults[0]?.node.key;
  const focus = graph.tiles.find((it) => it.key === wanted && it.shape !== "group");
  viewport.show(route.tree ?? "", graph, focus && headOf(focus));

  // Edges that end at one point overlap, so those that matter are drawn last.
  const rank = (/** @type {Spec} */ it) => Number(String(it.props.class).includes("lit"));
  const edges = graph.edges.map((it) => edge(scene, it)).sort((a, b) => rank(a) - rank(b));

  const size = { width: graph.width, height: graph.height };
  const drawing = h(
    "div.scene",
    { class: reading.isStuck && "stuck" },
    graph.tiles.map((it) => tile(scene, it)),
    h("svg.edges", size, edges),
  );
  const canvas = h(
    "div.canvas",
    { ...viewport.handlers, role: "group", "aria-label": "Graph" },
    drawing,
  );
  return [canvas, edges.length > 0 && legend(), buttons(route, graph.tiles)];
}

/**
 * @param {Rectangle} area
 * @returns {Rectangle}
 */
function headOf({ x, y, width, height }) {
  return { x, y, width: Math.min(width, HEAD.width), height: Math.min(height, HEAD.height) };
}

/**
 * @param {Scene} scene
 * @param {Tile} it
 */
function tile(scene, it) {
  const { route, reading, lit } = scene;
  const style = {
    left: `${it.x}px`,
    top: `${it.y}px`,
    width: `${it.width}px`,
    height: `${it.height}px`,
  };
  const key = `${it.shape === "group"} ${it.bundle} ${it.key}`;
  const node = reading.nodes.get(it.key);
  if (it.shape === "group" || !node) return h("div.group", { key, style });

  const word = reading.word(node);
  const isShut = it.shape === "folded" || it.shape === "closed";
  const hides = isShut && [...reading.tally(node).beneath].some((key) => lit.causes.has(key));
  const marks = classes({
    [it.shape]: true,
    [toneOf(word)]: true,
    queued: word === "pending",
    shared: node.isShared,
    lit: lit.nodes.has(it.key),
    cause: lit.causes.has(it.key) || hides,
    selected: route.query.part === it.key,
  });

  const face = h(
    "a.face",
    {
      href: changed(route, { part: it.key }),
      title: [node.title, node.package, reading.line(node)].filter(Boolean).join("\n"),
      "data-stop": true,
      onfocus: (/** @type {{ target: Element }} */ { target }) =>
        target.matches(":focus-visible") && viewport.reveal(headOf(it)),
    },
    it.shape === "frame" ? frameHead(reading, it, node) : card(reading, it, node),
  );
  const props = { key, style, class: marks, "data-key": it.key, "data-state": word };
  return h("div.tile", props, face, foldButton(route, it));
}

/**
 * @param {Reading} reading
 * @param {Tile} it
 * @param {TreeNode} node
 */
function card(reading, it, node) {
  const word = reading.word(node);
  const isShut = it.shape !== "part";
  const line = isShut ? reading.tally(node).text : reading.line(node);
  return [
    h("span.top", null, mark(word), h("strong", null, it.label), tags(node)),
    h(
      "span.middle",
      null,
      h("span.word", null, word),
      h("span.time", null, timeOf(node)),
      h("span.package", null, node.package),
    ),
    h("span.doing", null, line),
  ];
}

/**
 * @param {Reading} reading
 * @param {Tile} it
 * @param {TreeNode} node
 */
function frameHead(reading, it, node) {
  const about = [timeOf(node), reading.tally(node).text, node.package].filter(Boolean).join(" · ");
  return [
    h("strong", null, it.label),
    badge(reading.word(node)),
    tags(node),
    h("span.package", null, about),
  ];
}

/** @param {TreeNode} node */
function tags(node) {
  return [
    node.isShared && tag("shared", "shared", "note"),
    node.drift && tag("drift", "drift", "warn"),
  ];
}

/** @param {Route} route */
function foldedIn(route) {
  return (route.query.folded ?? "").split(",").filter(Boolean);
}

/** @param {Tile} it */
function canFold(it) {
  return it.shape === "folded" || (it.shape === "frame" && it.bundle !== null);
}

/**
 * @param {Route} route
 * @param {Tile} it
 */
function foldButton(route, it) {
  if (!canFold(it)) return null;
  const isOpen = it.shape === "frame";
  const others = foldedIn(route).filter((key) => key !== it.key);
  const label = `${isOpen ? "Fold" : "Unfold"} ${it.label}`;

  const onclick = () => adjust({ folded: (isOpen ? [...others, it.key] : others).join(",") });
  const props = {
    type: "button",
    title: label,
    "aria-label": label,
    "aria-expanded": String(isOpen),
    onclick,
  };
  return h("button.icon-button.fold", props, icon(isOpen ? "down" : "right"));
}

/**
 * @param {Scene} scene
 * @param {Edge} it
 */
function edge({ route, reading, lit, wiring }, { points, links }) {
  const label = (/** @type {Key} */ key) => reading.nodes.get(key)?.label ?? key;
  const describe = (/** @type {Edge["links"][number]} */ { key, from, to }) => {
    const outputs = wiring[key];
    const what = outputs ? `reads ${outputs.join(", ") || "the outputs"} of` : "waits for";
    return `${label(to)} ${what} ${label(from)}`;
  };

  const marks = classes({
    output: links.some((link) => wiring[link.key]),
    lit: links.some(({ from, to }) => lit.steps.has(`${to} ${from}`)),
    near: links.some(({ from, to }) => from === route.query.part || to === route.query.part),
  });
  const [[startX, startY] = [0, 0], [x, y] = [0, 0]] = [points[0], points.at(-1)];
  const d = trace([...points.slice(0, -1), [x - ARROWHEAD, y]]);

  return h(
    "g.edge",
    { key: links[0]?.key, class: marks },
    h("title", null, links.slice(0, 12).map(describe).join("\n")),
    h("path.reach", { d }),
    h("path.wire", { d }),
    h("path.tip", { d: `M${x - 1} ${y}l${-ARROWHEAD} -4.5v9z` }),
    h("circle.port", { cx: startX, cy: startY, r: 4 }),
  );
}

/**
 * Straight where two points are in line, and otherwise a curve that leaves and arrives level.
 * @param {[number, number][]} points
 */
function trace(points) {
  const step = (/** @type {[number, number]} */ [x, y], /** @type {number} */ at) => {
    const [lastX, lastY] = points[at - 1] ?? [];
    if (lastX === undefined) return `M${x} ${y}`;
    const middle = (lastX + x) / 2;
    return lastX === x || lastY === y
      ? `L${x} ${y}`
      : `C${middle} ${lastY} ${middle} ${y} ${x} ${y}`;
  };
  return points.map(step).join("");
}

function legend() {
  const sample = (/** @type {string} */ kind, /** @type {string} */ text) => {
    const line = [h("path.wire", { d: "M5 6h22" }), h("path.tip", { d: "M34 6l-8-4.5v9z" })];
    const drawn = h("g.edge", { class: kind }, line, h("circle.port", { cx: 5, cy: 6, r: 4 }));
    return h(
      "span",
      { key: kind },
      h("svg", { width: 36, height: 12, "aria-hidden": "true" }, drawn),
      text,
    );
  };
  return h("div.legend", null, sample("order", "comes first"), sample("output", "passes outputs"));
}

/**
 * @param {Route} route
 * @param {Tile[]} tiles
 */
function buttons(route, tiles) {
  const bundles = tiles.filter(canFold).map((it) => it.key);
  const isFolded = foldedIn(route).length > 0;
  const onclick = () => adjust({ folded: isFolded ? "" : bundles.join(",") });
  return h(
    "div.zoom",
    null,
    bundles.length > 0 &&
      h("button.text-button", { type: "button", onclick }, isFolded ? "Unfold all" : "Fold all"),
    iconButton("dash", "Zoom out (−)", () => viewport.zoom(-1)),
    iconButton("plus", "Zoom in (+)", () => viewport.zoom(1)),
    iconButton("fit", "Fit (0)", () => viewport.fit()),
  );
}
