// The page of one tree: its head, its lead, one of its views, and perhaps a part.

/** @import { Route } from "../route.js" */
/** @import { Sections } from "../sections.js" */

import { h } from "../dom.js";
import { GRAPH, href, split } from "../route.js";
import { badge, empty, loading, mark, tabs, tag } from "../widgets.js";
import { graph } from "./graph.js";
import { history } from "./history.js";
import { lead } from "./lead.js";
import { panel } from "./part.js";
import { Reading } from "./reading.js";
import { source, stackNotice } from "./source.js";
import { timeline } from "./timeline.js";

/**
 * @param {Route} route
 * @param {Sections} sections
 */
export function treePage(route, sections) {
  const { tree, stack } = sections;
  if (!tree) return loading();
  if ("lacking" in tree) {
    if (!stack) return lacking(route, tree.lacking);
    const news = h("div.leads", null, stackNotice({ ...route, view: "source" }, stack));
    return [head(route, sections, null), news, h("div.stage", null, source(stack))];
  }

  const reading = new Reading(tree, sections);
  const part = route.query.part ? panel(route, sections, reading) : null;
  const leads = h(
    "div.leads",
    null,
    lead(route, sections, reading),
    stack && stackNotice(route, stack),
  );
  const stage = h("div.stage", null, view(route, sections, reading));
  return [
    head(route, sections, reading),
    h("div.work", null, h("div.left", null, leads, stage), part),
  ];
}

/**
 * @param {Route} route
 * @param {Sections} sections
 * @param {Reading} reading
 */
function view(route, sections, reading) {
  if (route.view === "timeline") return timeline(route, reading);
  if (route.view === "history") return history(route, sections, reading.tree);
  if (route.view === "source" && sections.stack) return source(sections.stack);
  return graph(route, sections, reading);
}

/**
 * @param {Route} route
 * @param {"unknown" | "forbidden" | "absent"} why
 */
function lacking(route, why) {
  if (why === "unknown") return loading();
  const { namespace, name } = split(route.tree ?? "");
  const back = h("p", null, h("a", { href: href({}) }, "Show all trees"));

  if (why === "forbidden") {
    const advice = `It is forbidden to list Instances in the namespace ${namespace}. Ask for the rights to list and watch them.`;
    return empty("lock", `You may not read ${name}`, h("p", null, advice), back);
  }
  const promise = h("p", null, "If it is applied, it shows here by itself.");
  return empty("queued", `There is no Instance ${name} in ${namespace}`, promise, back);
}

/**
 * @param {Route} route
 * @param {Sections} sections
 * @param {Reading | null} reading Absent for a Stack that has no tree yet.
 */
function head(route, { stack }, reading) {
  const [root, parent, latest] = [reading?.root, reading?.tree.parent, reading?.tree.history[0]];
  const about = [root?.package, latest && `revision ${latest.revision}`, stack?.applied];
  const title = h(
    "div.title",
    null,
    h("h1", null, split(route.tree ?? "").name),
    badge(root && reading ? reading.word(root) : "pending"),
    stack && tag("branch", "Stack"),
    root?.isShared && tag("shared", "shared"),
    h("span.muted", null, about.filter(Boolean).join(" · ")),
    parent && h("a", { href: href({ tree: parent }) }, `part of ${split(parent).name}`),
  );

  const { folded, part, tab } = route.query;
  const item = (/** @type {string} */ view, /** @type {string} */ name) => ({
    name,
    href: href({
      ...route,
      view,
      query: view === GRAPH || view === "timeline" ? { folded, part, tab } : { folded },
    }),
    isCurrent: view === route.view || !reading,
    more: view === "source" && stack?.pending && mark("to approve"),
  });
  const own = reading
    ? [item(GRAPH, "Graph"), item("timeline", "Timeline"), item("history", "History")]
    : [];
  return h(
    "div.tree-head",
    null,
    title,
    tabs("Views", stack ? [...own, item("source", "Source")] : own),
  );
}
