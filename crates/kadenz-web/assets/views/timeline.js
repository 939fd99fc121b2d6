// The last rollout: when each part ran, and which of them set the pace.

/** @import { Route } from "../route.js" */
/** @import { TreeNode } from "../sections.js" */
/** @import { Reading } from "./reading.js" */

import { classes, h } from "../dom.js";
import { icon } from "../icons.js";
import { changed } from "../route.js";
import { duration, elapsed } from "../time.js";
import { count, empty, mark, toneOf } from "../widgets.js";

/** @typedef {{ began: number, ended: number }} Span */

const STEPS_MS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 21_600].map(
  (it) => it * 1000,
);
const OWN_WORK_MS = 250;
const MOST_TICKS = 6;
const DEEPEST_INDENT = 6;

/**
 * @param {Route} route
 * @param {Reading} reading
 */
export function timeline(route, reading) {
  const whole = spanOf(reading.root);
  if (!whole) return empty("queued", "No rollout has begun yet");

  const critical = new Set(reading.tree.criticalPath);
  const isNarrowed = Boolean(route.query.critical) && critical.size > 0;
  const rows = outline(reading).filter(({ node }) => !isNarrowed || critical.has(node.key));

  const percent = (/** @type {number} */ time) =>
    Math.min(
      100,
      Math.max(0, (100 * (time - whole.began)) / Math.max(1, whole.ended - whole.began)),
    );
  const stretch = (/** @type {Span} */ { began, ended }) => ({
    left: `${percent(began)}%`,
    width: `${percent(ended) - percent(began)}%`,
  });

  const row = (/** @type {{ node: TreeNode, depth: number }} */ { node, depth }) => {
    const [word, span] = [reading.word(node), spanOf(node)];
    const ran = span && span.ended >= whole.began ? span : null;
    const isCritical = critical.has(node.key);

    const bar =
      ran && h("i.span", { class: node.children.length > 0 && "bundle", style: stretch(ran) });
    const waited = (ran || word === "pending") && {
      began: whole.began,
      ended: ran?.began ?? whole.ended,
    };
    const props = {
      key: node.key,
      href: changed(route, { part: node.key }),
      class: classes({
        [toneOf(word)]: true,
        critical: isCritical,
        selected: route.query.part === node.key,
      }),
      "data-key": node.key,
      "data-stop": true,
    };
    return h(
      "a.lane",
      props,
      h(
        "span.who",
        { style: { "--depth": Math.min(depth, DEEPEST_INDENT) } },
        mark(word),
        h("span", null, node.label),
      ),
      h(
        "span.flag",
        { title: isCritical && "On the critical path" },
        isCritical && icon("diamond"),
      ),
      h("span.track", null, waited && h("i.wait", { style: stretch(waited) }), bar),
      h(
        "span.took",
        null,
        word !== "ready" && h("span.word", null, word),
        ran ? duration(ran.ended - ran.began) : word === "ready" && "unchanged",
      ),
    );
  };

  const ticks = ticksOf(whole).map((at) =>
    h("span", { style: { left: `${percent(whole.began + at)}%` } }, at === 0 ? "0" : duration(at)),
  );
  const axis = h("div.lane.axis", { "aria-hidden": "true" }, h("span.track", null, ticks));
  return h(
    "div.sheet.timeline",
    null,
    summary(route, reading, isNarrowed),
    h("div.card", null, axis, rows.map(row)),
  );
}

/** @param {TreeNode | undefined} node */
function spanOf(node) {
  const { startedAt, finishedAt } = node ?? {};
  return startedAt
    ? { began: Date.parse(startedAt), ended: finishedAt ? Date.parse(finishedAt) : Date.now() }
    : null;
}

/** @param {Span} span */
function ticksOf({ began, ended }) {
  const length = Math.max(0, ended - began);
  const days = Math.ceil(length / MOST_TICKS / 86_400_000) * 86_400_000;
  const step = STEPS_MS.find((it) => length / it <= MOST_TICKS) ?? days;
  return Array.from({ length: Math.floor(length / step) + 1 }, (_, at) => at * step);
}

/**
 * Each bundle, and then its parts in the order in which they began.
 * @param {Reading} reading
 */
function outline({ root, nodes }) {
  const began = (/** @type {TreeNode} */ node) => spanOf(node)?.began ?? Number.MAX_VALUE;
  const rows = [];
  const open = [{ node: root, depth: 0 }];
  for (let next = open.pop(); next; next = open.pop()) {
    const { node, depth } = next;
    const children = node.children
      .flatMap((key) => nodes.get(key) ?? [])
      .filter((it) => it.parent === node.key);
    rows.push(next);
    children.sort((a, b) => began(a) - began(b)).reverse();
    open.push(...children.map((child) => ({ node: child, depth: depth + 1 })));
  }
  return rows;
}

/**
 * @param {Route} route
 * @param {Reading} reading
 * @param {boolean} isNarrowed
 */
function summary(route, { root, tree, nodes }, isNarrowed) {
  // A bundle's own plan runs once its parts are ready, and mostly does nothing.
  const ownTime = (/** @type {TreeNode} */ node) => {
    const ends = node.children.flatMap((key) => spanOf(nodes.get(key))?.ended ?? []);
    const span = spanOf(node);
    return span ? span.ended - Math.max(span.began, ...ends) : 0;
  };
  const path = tree.criticalPath.flatMap((key) => nodes.get(key) ?? []);
  const parts = path.filter((it) => it.children.length === 0 || ownTime(it) >= OWN_WORK_MS);
  const slowest = parts.toSorted((a, b) => ownTime(b) - ownTime(a))[0];

  const took = elapsed(root.startedAt, root.finishedAt);
  const title = root.finishedAt
    ? `The last rollout took ${took}`
    : `This rollout has taken ${took} so far`;
  const toggle = h(
    "a",
    { href: changed(route, { critical: isNarrowed ? "" : "only" }) },
    isNarrowed ? "Show all parts" : "Show only those",
  );
  const pace = slowest && [
    h("span.flag", null, icon("diamond")),
    ` Of the ${count(parts.length, "part")} that did work on the critical path, the slowest is `,
    h("strong", null, slowest.label),
    `, with ${duration(ownTime(slowest))}. `,
    toggle,
  ];
  return h("header", null, h("h2", null, title), h("p.muted", null, pace));
}
