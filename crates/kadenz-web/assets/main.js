// The page is a function of its address and of the sections that the server has sent.
// Whenever either changes, it is described anew, and the document is patched.

/** @import { Route } from "./route.js" */
/** @import { Sections } from "./sections.js" */

import { patch } from "./dom.js";
import { Feed } from "./feed.js";
import { onKey } from "./keys.js";
import { current, split } from "./route.js";
import { restoreTheme } from "./theme.js";
import { viewport } from "./viewport.js";
import { compared } from "./views/history.js";
import { overview } from "./views/overview.js";
import { shell } from "./views/shell.js";
import { treePage } from "./views/tree.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const feed = new Feed(schedule);
let isScheduled = false;
let tick = 0;

function schedule() {
  if (!isScheduled) requestAnimationFrame(draw);
  isScheduled = true;
}

function draw() {
  isScheduled = false;
  const route = current();
  feed.follow(wanted(route, feed.sections));

  const { sections, isLost } = feed;
  const view = route.tree ? treePage(route, sections) : overview(route, sections);
  patch(app, shell(route, sections, isLost, view));
  viewport.settle();

  const root = sections.tree && "nodes" in sections.tree ? sections.tree.nodes[0] : null;
  const title = [route.tree && split(route.tree).name, root?.state, "kadenz"];
  document.title = title.filter(Boolean).join(" · ");

  // Times count up.
  clearTimeout(tick);
  tick = setTimeout(schedule, root && root.state !== "ready" ? 500 : 10_000);
}

/**
 * What the server is to send.
 * @param {Route} route
 * @param {Sections} sections
 */
function wanted(route, sections) {
  const query = new URLSearchParams();
  if (!route.tree) return query;

  const { folded, part, tab } = route.query;
  query.set("tree", route.tree);
  if (folded) query.set("folded", folded);
  if (part) query.set("part", part);
  if (part && tab === "drift") query.set("drift", "true");

  const { tree } = sections;
  const revisions = route.view === "history" && tree && "nodes" in tree && compared(route, tree);
  if (revisions) {
    query.set("from", String(revisions.from));
    query.set("to", String(revisions.to));
  }
  return query;
}

restoreTheme();
addEventListener("hashchange", draw);
addEventListener("resize", schedule);
addEventListener("keydown", onKey);
draw();
