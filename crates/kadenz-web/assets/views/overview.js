// All trees and Stacks, in the server's order: the troubled first.

/** @import { Route } from "../route.js" */
/** @import { Cluster, Row, Sections, Standing, State } from "../sections.js" */
/** @import { Word } from "../widgets.js" */

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { adjust, changed, href, split } from "../route.js";
import { ago } from "../time.js";
import { badge, command, count, empty, loading, mark, notice, tag, toneOf } from "../widgets.js";

/** @type {[Standing, string, Word][]} */
const FILTERS = [
  ["troubled", "Troubled", "failed"],
  ["working", "In progress", "running"],
  ["approval", "To approve", "to approve"],
  ["drifted", "Drifted", "drifted"],
  ["suspended", "Suspended", "suspended"],
  ["ready", "Ready", "ready"],
];

/**
 * @param {Route} route
 * @param {Sections} sections
 */
export function overview(route, { cluster, overview }) {
  if (!cluster || !overview || (cluster.isLoading && overview.rows.length === 0)) return loading();
  if (overview.rows.length === 0) return nothing(cluster, overview.firstCommand);

  const found = overview.rows.filter((row) => matches(row, route));
  const shown = found.filter((row) => stands(row, route.query.show));
  const reset = h("p", null, h("a", { href: href({}) }, "Show all trees"));

  return h(
    "div.overview",
    null,
    h("div.toolbar", null, h("h1", null, "Trees"), controls(route, overview.rows)),
    rights(cluster),
    filters(route, found),
    shown.length > 0
      ? h("ul.rows", null, shown.map(row))
      : empty("search", "No tree matches", reset),
  );
}

/**
 * @param {Cluster} cluster
 * @param {string} firstCommand
 */
function nothing(cluster, firstCommand) {
  if (cluster.lost) return null;
  if (cluster.readable?.length === 0) {
    const cause = `It is forbidden to list them in the whole cluster, and in ${cluster.namespace}.`;
    const advice = "Ask for the rights to list and watch Instances, or start kadenz ui with -n.";
    return empty(
      "lock",
      "You may not read any Instances",
      h("p", null, cause),
      h("p", null, advice),
    );
  }

  const lead = h("p", null, "A tree shows here the moment that it is applied. To try one:");
  const title = cluster.readable ? "No trees in your namespaces" : "No trees in this cluster yet";
  return [rights(cluster), empty("queued", title, lead, command(firstCommand))];
}

/** @param {Cluster} cluster */
function rights({ readable, hidesStacks }) {
  const narrowed = `You may not list Instances in all namespaces. Shown: ${readable?.join(", ")}. `;
  const text = (readable ? narrowed : "") + (hidesStacks ? "You may not list Stacks." : "");
  return text && notice("idle", "lock", text);
}

/**
 * @param {Row} row
 * @param {Route} route
 */
function matches(row, { query: { q = "", namespace, kind } }) {
  if (namespace && split(row.key).namespace !== namespace) return false;
  if (kind && (kind === "stacks") !== Boolean(row.stack)) return false;

  const text = [row.key, row.package, row.parts, row.summary, row.stack?.source]
    .join(" ")
    .toLowerCase();
  const words = q.toLowerCase().split(/\s+/);
  return words.every((word) => text.includes(word));
}

/**
 * @param {Row} row
 * @param {string | undefined} standing
 */
function stands(row, standing) {
  if (standing === "drifted") return row.isDrifted;
  if (standing === "approval") return row.stack?.sync === "approval";
  return !standing || row.standing === standing;
}

/**
 * @param {Route} route
 * @param {Row[]} rows
 */
function controls({ query }, rows) {
  const sets =
    (/** @type {string} */ name) => (/** @type {{ target: HTMLInputElement }} */ event) =>
      adjust({ [name]: event.target.value });
  const select = (/** @type {string} */ name, /** @type {string[][]} */ options) => {
    const props = { key: name, "aria-label": name, value: query[name] ?? "", onchange: sets(name) };
    return h(
      "select",
      props,
      ...options.map(([value, text]) => h("option", { key: value, value }, text)),
    );
  };

  const known = rows.map((row) => split(row.key).namespace);
  const namespaces = [...new Set([...known, query.namespace ?? ""])].filter(Boolean).sort();
  const kinds = [
    ["", "All kinds"],
    ["stacks", "Stacks"],
    ["applied", "Applied by hand"],
  ];
  const input = h("input", {
    type: "search",
    placeholder: "Search names, parts and messages",
    "aria-label": "Search",
    // While the user types, the address may be a letter behind.
    value: typed() ?? query.q ?? "",
    oninput: sets("q"),
  });

  return [
    h("label.search", null, icon("search"), input, h("kbd", null, "/")),
    select("namespace", [["", "All namespaces"], ...namespaces.map((it) => [it, it])]),
    rows.some((row) => row.stack) && select("kind", kinds),
  ];
}

function typed() {
  return document.activeElement instanceof HTMLInputElement ? document.activeElement.value : null;
}

/**
 * @param {Route} route
 * @param {Row[]} rows
 */
function filters(route, rows) {
  /** @type {(show: string, name: string, word?: Word) => ReturnType<typeof h> | false} */
  const filter = (show, name, word) => {
    const number = rows.filter((row) => stands(row, show)).length;
    const isCurrent = (route.query.show ?? "") === show;
    const props = {
      key: show,
      href: changed(route, { show }),
      "aria-current": isCurrent && "true",
    };
    const isUseful = number > 0 || isCurrent || !word;
    return isUseful && h("a.filter", props, word && mark(word), name, h("b", null, String(number)));
  };
  const each = FILTERS.map(([show, name, word]) => filter(show, name, word));
  return h("nav.filters", { "aria-label": "Filter by state" }, filter("", "All"), each);
}

/** @param {Row} it */
function row(it) {
  const { namespace, name } = split(it.key);
  const word = wordFor(it);
  const tags = [
    it.stack && tag("branch", "Stack"),
    it.isShared && tag("shared", "shared"),
    it.isDrifted && word !== "drifted" && tag("drift", "drifted", "warn"),
  ];
  const about = [namespace, it.package, it.stack?.applied].filter(Boolean).join(" · ");
  const view = word === "to approve" ? { view: "source" } : {};

  const link = h(
    "a.row",
    { href: href({ tree: it.key, ...view }), class: it.standing, "data-stop": true },
    badge(word),
    h(
      "span.who",
      null,
      h("span.name", null, h("strong", null, name), tags),
      h("small", null, about),
    ),
    h("span.summary", { title: it.summary }, it.summary),
    progress(it.counts),
    h("span.when", null, ago(it.since)),
  );
  return h("li", { key: it.key, "data-key": it.key }, link);
}

/**
 * @param {Row} row
 * @returns {Word}
 */
function wordFor({ standing, state, stack }) {
  if (stack?.sync === "failing" && state !== "failed") return "not synced";
  if (standing === "troubled" && state === "running") return "stuck";
  if (standing === "approval") return "to approve";
  if (standing === "working" && state === "ready") return "syncing";
  return standing === "drifted" || standing === "suspended" ? standing : state;
}

/** @param {Row["counts"]} counts */
function progress(counts) {
  /** @type {State[]} */
  const order = ["ready", "running", "removing", "unhealthy", "failed", "missing"];
  const total = Object.values(counts).reduce((sum, it) => sum + it, 0);
  const segment = (/** @type {State} */ state) =>
    h("i", { class: toneOf(state), style: { width: `${(100 * (counts[state] ?? 0)) / total}%` } });

  const bar = h("span.meter", null, order.filter((state) => counts[state]).map(segment));
  const title = `${counts.ready ?? 0} of ${count(total, "part")} ready`;
  return h("span.progress", { title }, total > 0 && [bar, `${counts.ready ?? 0}/${total}`]);
}
