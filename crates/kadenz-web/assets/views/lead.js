// The first thing that a tree says: that all is well, or what holds it up, down to the pod.

/** @import { Child } from "../dom.js" */
/** @import { Route } from "../route.js" */
/** @import { Sections } from "../sections.js" */
/** @import { Word } from "../widgets.js" */
/** @import { Holdup, Reading } from "./reading.js" */

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { changed } from "../route.js";
import { ago, elapsed } from "../time.js";
import { command, count, hint, mark, toneOf } from "../widgets.js";

/** A wait that is younger than this is no reason for advice. */
const PATIENCE_MS = 15_000;
/** Of a longer way to a cause, only this many steps at each end are shown. */
const ENDS = 3;

/**
 * @param {Route} route
 * @param {Sections} sections
 * @param {Reading} reading
 */
export function lead(route, { driver }, reading) {
  const [first, ...others] = reading.holdups;
  if (!first) return settled(route, reading);

  const waited = Date.now() - Date.parse(first.node.waitingSince ?? "");
  const isWorrying = first.isFault || waited > PATIENCE_MS || first.node.state === "suspended";
  const found = isWorrying ? first.found : undefined;
  const [finding, ...findings] = found?.findings ?? [];
  const headline = finding ?? (first.node.detail || first.chain.lead);

  const faults = others.filter((it) => it.isFault);
  const unseen = reading.tree.causes.length - 1 - faults.length;
  const more = unseen > 0 && h("span.muted", null, `and ${count(unseen, "other part")}`);
  const resumes = found?.hints
    .flat()
    .some((it) => "command" in it && it.command === reading.tree.resume);

  return banner(
    first.isFault ? "stuck" : first.node.state === "suspended" ? "suspended" : "running",
    h("p.headline", { role: first.isFault && "status" }, headline),
    first.chain.path.length + unseen > 1 && h("p.path", null, path(route, reading, first), more),
    findings.map((text) => h("p.muted", null, text)),
    Boolean(found?.more) && h("p.muted", null, `and ${found?.more} more`),
    found?.errors.map((text) => h("p.muted", null, text)),
    found?.hints.map(hint),
    faults.map((it) =>
      h("p.also", { key: it.node.key }, link(route, reading, it.node.key), reading.line(it.node)),
    ),
    driver?.isAbsent &&
      reading.root.state !== "suspended" &&
      undriven(resumes ? null : reading.tree.resume),
  );
}

/**
 * @param {Word} word
 * @param {Child[]} content
 */
function banner(word, ...content) {
  return h("section.lead", { class: toneOf(word) }, mark(word), h("div", null, ...content));
}

/**
 * @param {Route} route
 * @param {Reading} reading
 */
function settled(route, reading) {
  const { root, tree } = reading;
  const parts = tree.nodes.length - 1;
  const who = parts > 1 ? `All ${parts} parts are` : `${root.title} is`;
  const took = elapsed(root.startedAt, root.finishedAt);
  const rollout = root.finishedAt && [
    `The last rollout took ${took}, and ended `,
    ago(root.finishedAt),
    ".",
  ];

  const drifted = tree.nodes.findLast((node) => node.drift);
  if (!drifted)
    return banner("ready", h("p.headline", null, `${who} ready`), h("p.muted", null, rollout));

  const diff = h("a", { href: changed(route, { part: root.key, tab: "drift" }) }, "Show the diff");
  const headline = h("p.headline", null, `${who} ready, but something has drifted`);
  return banner("drifted", headline, h("p", null, `${drifted.drift}. `, diff));
}

/**
 * @param {Route} route
 * @param {Reading} reading
 * @param {string} key
 */
function link(route, reading, key) {
  const props = { key, href: changed(route, { part: key, tab: "" }) };
  return h("a.step", props, reading.nodes.get(key)?.label ?? key);
}

/**
 * @param {Route} route
 * @param {Reading} reading
 * @param {Holdup} holdup
 */
function path(route, reading, { chain, node }) {
  const steps = chain.path.map((key) => link(route, reading, key));
  const hidden = steps.length - 2 * ENDS;
  if (hidden > 1) steps.splice(ENDS, hidden, h("span.muted", null, count(hidden, "other")));

  const joint = (/** @type {number} */ at) =>
    at === 1 ? h("span.muted", null, "waits for") : icon("right");
  const since = node.waitingSince && h("span.muted", null, `for ${elapsed(node.waitingSince)}`);
  return [...steps.flatMap((step, at) => (at > 0 ? [joint(at), step] : [step])), since];
}

/** @param {string | null} resume */
function undriven(resume) {
  const text =
    "No command or controller drives this tree, so its states are what the last command saw. ";
  return h("p.hint", null, h("span.muted", null, text), resume && command(resume));
}
