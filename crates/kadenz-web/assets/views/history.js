// The revisions of a tree, and what differs between two of them.

/** @import { Route } from "../route.js" */
/** @import { Change, Comparison, Revision, Sections, Tree } from "../sections.js" */

import { h } from "../dom.js";
import { adjust, changed, href, split } from "../route.js";
import { ago } from "../time.js";
import { badge, command, empty, outcome, table } from "../widgets.js";

/**
 * The revisions that the address names, or else the last two.
 * @param {Route} route
 * @param {Tree} tree
 */
export function compared({ query }, { history }) {
  const kept = (/** @type {string | undefined} */ text) =>
    history.find((it) => String(it.revision) === text);
  const [from, to] = [kept(query.from) ?? history[1], kept(query.to) ?? history[0]];
  return from && to ? { from: from.revision, to: to.revision } : null;
}

/**
 * @param {Route} route
 * @param {Sections} sections
 * @param {Tree} tree
 */
export function history(route, sections, tree) {
  if (tree.parent) {
    const link = h(
      "a",
      { href: href({ tree: tree.parent, view: "history" }) },
      `Go to ${split(tree.parent).name}`,
    );
    return empty("info", "A part has no history of its own", h("p", null, link));
  }
  if (tree.history.length === 0) return empty("queued", "No revision has been accepted yet");

  const pair = compared(route, tree);
  const revisions = h(
    "section",
    null,
    h("h2", null, "Revisions"),
    h("div.card", null, list(route, tree.history)),
  );
  return h("div.sheet.history", null, revisions, pair && difference(sections, tree, pair));
}

/**
 * @param {Route} route
 * @param {Revision[]} revisions
 */
function list(route, revisions) {
  const onclick = () => document.querySelector(".difference")?.scrollIntoView({ block: "nearest" });
  const hasSources = revisions.some((it) => it.source);
  const row = (/** @type {Revision} */ it, /** @type {number} */ at) => {
    const earlier = revisions[at + 1];
    const target =
      earlier && changed(route, { from: String(earlier.revision), to: String(it.revision) });
    const change = it.rollbackTo ? `rollback to ${it.rollbackTo}` : it.changed.join(", ");
    const only = it.only.length > 0 ? ` (only ${it.only.join(", ")})` : "";
    return [
      h("strong", null, String(it.revision)),
      badge(it.outcome),
      ago(it.acceptedAt),
      it.version + (it.appVersion && ` (app ${it.appVersion})`),
      it.plan,
      ...(hasSources ? [h("code", null, it.source)] : []),
      change + only,
      earlier &&
        h("a", { href: target, "data-stop": true, onclick }, `Compare with ${earlier.revision}`),
    ];
  };
  const headings = [
    "Revision",
    "Outcome",
    "Accepted",
    "Version",
    "Plan",
    ...(hasSources ? ["Commit"] : []),
    "Changed",
    "",
  ];
  return table(headings, revisions.map(row));
}

/**
 * @param {Sections} sections
 * @param {Tree} tree
 * @param {{ from: number, to: number }} pair
 */
function difference({ comparison }, tree, pair) {
  const select = (/** @type {"from" | "to"} */ side) => {
    const onchange = (/** @type {{ target: HTMLSelectElement }} */ { target }) =>
      adjust({ from: String(pair.from), to: String(pair.to), [side]: target.value });
    const options = tree.history.map(({ revision }) =>
      h("option", { key: revision, value: revision }, `revision ${revision}`),
    );
    return h("select", { key: side, "aria-label": side, value: pair[side], onchange }, options);
  };

  const isCurrent = comparison?.from === pair.from && comparison.to === pair.to;
  const earlier = tree.history
    .slice(1)
    .find((it) => it.revision === pair.from && it.outcome === "complete");
  return h(
    "section.difference",
    null,
    h("h2", null, "From", select("from"), "to", select("to")),
    outcome(isCurrent ? comparison.result : undefined, (found) =>
      changes(found, tree.nodes[0].title),
    ),
    earlier &&
      h("p.hint", null, `To go back to revision ${pair.from}: `, command(earlier.rollback)),
  );
}

/**
 * One row for all the parts that moved alike, as when a package that many use is upgraded.
 * @param {Change[]} parts
 */
function together(parts) {
  /** @type {Map<string, Change>} */
  const rows = new Map();
  for (const change of parts) {
    const key = JSON.stringify([change.before, change.after, !change.part]);
    const earlier = rows.get(key);
    rows.set(key, earlier ? { ...earlier, part: `${earlier.part}, ${change.part}` } : change);
  }
  return [...rows.values()];
}

/**
 * @param {Comparison} comparison
 * @param {string} root
 */
function changes({ parts, values }, root) {
  if (parts.length + values.length === 0)
    return h("p.muted", null, "They have the same versions and values.");

  const name = (/** @type {Change} */ it) => h("strong", null, it.part || root);
  const side = (
    /** @type {"del" | "ins"} */ tag,
    /** @type {string | null} */ text,
    /** @type {string} */ lacking,
  ) => (text === null ? h("span.muted", null, lacking) : h(tag, null, text || '""'));

  const version = (/** @type {Change} */ it) =>
    it.before === it.after
      ? [
          name(it),
          h("code", null, it.before),
          h("span.muted", null, "the same version, with other files"),
        ]
      : [name(it), side("del", it.before, "absent"), side("ins", it.after, "absent")];
  const value = (/** @type {Comparison["values"][number]} */ it) => [
    name(it),
    h("code", null, it.key),
    side("del", it.before, "not set"),
    side("ins", it.after, "not set"),
  ];

  return [
    parts.length > 0 && [
      h("h3", null, "Versions"),
      h("div.card", null, table(["Part", "Before", "After"], together(parts).map(version))),
    ],
    values.length > 0 && [
      h("h3", null, "Values"),
      h("div.card", null, table(["Part", "Key", "Before", "After"], values.map(value))),
    ],
  ];
}
