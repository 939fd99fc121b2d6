// A Stack: what it follows, and the change that awaits approval.

/** @import { Route } from "../route.js" */
/** @import { Pending, Stack } from "../sections.js" */
/** @import { Word } from "../widgets.js" */

import { h } from "../dom.js";
import { href } from "../route.js";
import { badge, command, notice, objectDiff } from "../widgets.js";

/** @type {Record<Stack["sync"], Word>} */
const WORDS = {
  synced: "synced",
  working: "syncing",
  approval: "to approve",
  suspended: "suspended",
  blocked: "failed",
  failing: "not synced",
};
/** Beyond this many objects, their diffs start folded. */
const MOST_OPEN = 20;

/**
 * What the Stack has to say beyond its tree.
 * @param {Route} route
 * @param {Stack} stack
 */
export function stackNotice(route, { sync, summary, hint, command: next }) {
  if (!summary) return null;
  if (sync === "approval") {
    const review = h(
      "a",
      { href: href({ tree: route.tree, view: "source" }) },
      "Review the change",
    );
    return route.view !== "source" && notice("note", "review", `${summary}. `, review);
  }
  if (sync !== "failing")
    return notice("idle", "info", `${summary}. `, sync === "suspended" && command(next));

  const title = h("strong", null, "The Stack is not synced: ");
  return notice(
    "bad",
    "cross",
    h("p", null, title, summary),
    h("p.hint", null, hint && `${hint} `, command(next)),
  );
}

/** @param {Stack} stack */
export function source(stack) {
  const fact = (/** @type {string} */ name, /** @type {string} */ text) =>
    text && h("div", { key: name }, h("dt", null, name), h("dd", null, h("code", null, text)));
  const facts = h(
    "dl.facts.card",
    null,
    fact("Repository", stack.source),
    fact("Follows", stack.follows),
    fact("Path", stack.path),
    fact("Environment", stack.environment),
    fact("Fetched", stack.fetched),
    fact("Running", stack.applied),
  );

  const about = h("section", null, h("h2", null, "Source", badge(WORDS[stack.sync])), facts);
  const none = h("p.muted", null, "No change awaits approval.");
  return h("div.sheet", null, about, stack.pending ? pending(stack.pending) : none);
}

/** @param {Pending} change */
function pending({ revision, summary, objects, warnings, command: approve }) {
  return h(
    "section.pending",
    null,
    h("h2", null, `${revision} awaits approval`, h("span.muted", null, summary)),
    h("p.hint", null, "To let this very change through: ", command(approve)),
    warnings.map((warning) => notice("warn", "warning", warning)),
    objects.map((it) => objectDiff(it, it.message, objects.length <= MOST_OPEN)),
  );
}
