// One part in detail, beside the graph or the timeline.

/** @import { Child } from "../dom.js" */
/** @import { Route } from "../route.js" */
/** @import { Hint, Key, Log, ObjectHealth, Part, PartEvent, Plans, Sections, Stage, TreeNode } from "../sections.js" */
/** @import { Reading } from "./reading.js" */

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { changed, href } from "../route.js";
import { ago, elapsed } from "../time.js";
import {
  badge,
  command,
  empty,
  hint,
  listing,
  loading,
  mark,
  notice,
  objectDiff,
  outcome,
  sentence,
  table,
  tabs,
  tag,
  toneOf,
} from "../widgets.js";
import { timeOf } from "./reading.js";

const TABS = ["Status", "Objects", "Events", "Values", "Drift", "Notes"];
// biome-ignore lint/suspicious/noControlCharactersInRegex: it finds a terminal's colours
const COLOURS = /\u001b\[[0-9;]*m/g;

/**
 * @param {Route} route
 * @param {Sections} sections
 * @param {Reading} reading
 */
export function panel(route, sections, reading) {
  const node = reading.nodes.get(route.query.part ?? "");
  if (!node) {
    const back = h("a", { href: changed(route, { part: "", tab: "" }) }, "Close");
    return h("aside.panel", null, empty("info", `This tree has no part ${route.query.part}`, back));
  }

  const part = sections.part?.key === node.key ? sections.part : undefined;
  const current = TABS.find((name) => name.toLowerCase() === route.query.tab) ?? "Status";
  /** @type {Record<string, Child>} */
  const extras = {
    Objects: part && "ok" in part.objects && h("b", null, String(part.objects.ok.length)),
    Events: part?.events.some((event) => event.isWarning) && mark("unhealthy"),
    Drift: node.drift && mark("drifted"),
  };
  const items = TABS.filter((name) => name !== "Notes" || part?.notes || name === current).map(
    (name) => ({
      name,
      href: changed(route, { tab: name === "Status" ? "" : name.toLowerCase() }),
      isCurrent: name === current,
      more: extras[name],
    }),
  );

  const content = node.exists
    ? body(current, route, sections, reading, node, part)
    : absent(route, reading, node);
  return h(
    "aside.panel",
    { "aria-label": node.title },
    head(route, reading, node),
    node.exists && tabs("Details", items),
    h("div.body", { key: `${node.key} ${current}`, tabindex: 0 }, content),
  );
}

/**
 * @param {Route} route
 * @param {Reading} reading
 * @param {TreeNode} node
 */
function head(route, reading, node) {
  const close = {
    href: changed(route, { part: "", tab: "" }),
    title: "Close (Esc)",
    "aria-label": "Close",
  };
  const isSubtree = node !== reading.root && node.children.length > 0;
  const about = h(
    "p",
    null,
    badge(reading.word(node)),
    node.isShared && tag("shared", "shared", "note"),
    h("span.muted", null, [timeOf(node), node.package].filter(Boolean).join(" · ")),
    isSubtree && h("a", { href: href({ tree: node.key }) }, "Open as a tree"),
  );
  return h(
    "header",
    null,
    h("h2", null, node.title),
    h("a.icon-button.dismiss", close, icon("close")),
    about,
  );
}

/**
 * @param {string} tab
 * @param {Route} route
 * @param {Sections} sections
 * @param {Reading} reading
 * @param {TreeNode} node
 * @param {Part | undefined} part
 * @returns {Child}
 */
function body(tab, route, sections, reading, node, part) {
  if (tab === "Drift") return drift(sections, reading, node);
  if (tab === "Status") {
    const plans = sections.plans?.key === node.key ? sections.plans : undefined;
    return [
      trouble(reading, node, plans, part),
      logs(part),
      plans ? stages(plans) : loading(),
      relations(route, reading, node),
    ].flat();
  }

  if (!part) return loading();
  if (tab === "Values") return values(part);
  if (tab === "Notes") return part.notes ? listing("notes", part.notes) : none("It has no notes.");

  const errors = part.errors.map((error) => notice("warn", "warning", error));
  return [errors, tab === "Events" ? events(part) : outcome(part.objects, objects)].flat();
}

/** @param {string} text */
function none(text) {
  return h("p.muted", null, text);
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
function section(title, ...content) {
  return h("section", { key: title }, h("h3", null, title), ...content);
}

/** @param {string} what */
function withheld(what) {
  const reason = "This user may not read the part's Secrets, so their values could not be hidden.";
  return notice("idle", "lock", h("strong", null, `${what} are withheld. `), reason);
}

/**
 * @param {Route} route
 * @param {Reading} reading
 * @param {TreeNode} node
 */
function absent(route, reading, node) {
  /** @type {Partial<Record<TreeNode["state"], string>>} */
  const reasons = {
    pending: `It has no Instance yet: it ${node.detail}.`,
    ready: "Its bundle says that it is ready. This user may not read the Instance.",
    removed: "It has been removed.",
  };
  const reason = reasons[node.state] ?? `${sentence(node.detail)}.`;
  return [notice("idle", "info", reason), relations(route, reading, node)];
}

/**
 * @param {Reading} reading
 * @param {TreeNode} node
 * @param {Plans | undefined} plans
 * @param {Part | undefined} part
 */
function trouble(reading, node, plans, part) {
  const found = reading.holdupAt(node)?.found;
  const waits = (plans?.waits ?? []).map(({ object, reason, since }) =>
    h(
      "p",
      null,
      object && h("strong", null, `${object}: `),
      reason,
      since && h("span.muted", null, ` for ${elapsed(since)}`),
    ),
  );
  const said = waits.length > 0 ? waits : node.detail && h("p", null, node.detail);
  const findings = found?.findings.map((text) => h("p", null, text));

  const tone = node.drift && node.state === "ready" ? "warn" : toneOf(reading.word(node));
  // A log that is shown below has its command there.
  const isBelow = (/** @type {Hint[number]} */ it) =>
    "command" in it && part?.logs.some((log) => log.command === it.command);
  const hints = found?.hints.filter((it) => !it.every(isBelow));
  return said && notice(tone, "info", findings, said, hints?.map(hint));
}

/** @param {Part | undefined} part */
function logs(part) {
  const log = (/** @type {Log} */ { pod, container, isPrevious, lines, command: whole }) => {
    const run = isPrevious ? ", before its last restart" : "";
    const text = (/** @type {string} */ it) =>
      it
        ? listing("log", h("span", null, it.replace(COLOURS, "")))
        : none("It has written nothing.");
    const title = h(
      "p",
      null,
      h("strong", null, pod),
      h("span.muted", null, ` container ${container}${run}`),
    );
    return h(
      "div.tail",
      { key: `${pod} ${container}` },
      title,
      lines ? outcome(lines, text) : withheld("Logs"),
      command(whole),
    );
  };
  return Boolean(part?.logs.length) && section("Last log lines", part?.logs.map(log));
}

/** @param {Plans} plans */
function stages({ plans }) {
  /** @type {(stage: Stage, depth: number) => ReturnType<typeof h>} */
  const item = ({ name, progress, message, startedAt, within }, depth) => {
    const kind = h("span.muted", null, ["plan", "phase", "step"][depth]);
    const time = h(
      "span.when",
      null,
      progress === "running" ? elapsed(startedAt) : depth === 0 && ago(startedAt),
    );
    const row = h("div.stage-row", null, kind, h("strong", null, name), time, badge(progress));
    const inner = within.length > 0 && h("ul", null, ...within.map((it) => item(it, depth + 1)));
    return h(
      "li",
      { key: name },
      row,
      message && within.length === 0 && h("p.muted", null, message),
      inner,
    );
  };
  const list = h("ul.stages", null, ...plans.map((plan) => item(plan, 0)));
  return section("Plans", plans.length > 0 ? list : none("No plan has run yet."));
}

/**
 * @param {Route} route
 * @param {Reading} reading
 * @param {TreeNode} node
 */
function relations(route, reading, node) {
  const link = (/** @type {Key} */ key) => {
    const other = reading.nodes.get(key);
    const target = other ? changed(route, { part: key }) : href({ tree: key });
    return h(
      "a.step",
      { key, href: target },
      other && mark(reading.word(other)),
      other?.label ?? key,
    );
  };
  const list = (/** @type {string} */ title, /** @type {Key[]} */ keys) =>
    keys.length > 0 && section(title, h("p.path", null, keys.map(link)));

  const dependants = reading.tree.nodes
    .filter((it) => it.needs.includes(node.key))
    .map((it) => it.key);
  return [list("Needs", node.needs), list("Needed by", dependants), list("Shared by", node.users)];
}

/** @param {ObjectHealth[]} all */
function objects(all) {
  const rank = { failed: 0, waiting: 1, ready: 2 };
  const item = (/** @type {ObjectHealth} */ it) =>
    h(
      "li",
      { key: `${it.kind} ${it.namespace} ${it.name}` },
      h(
        "p",
        null,
        h("span.muted", null, it.kind),
        h("strong", { title: it.namespace }, it.name),
        badge(it.verdict),
      ),
      it.reason && h("p.muted", { title: `Judged by the rule ${it.rule}` }, it.reason),
      it.verdict !== "ready" && command(it.command),
    );
  const sorted = all.toSorted((a, b) => rank[a.verdict] - rank[b.verdict]);
  return all.length > 0
    ? h("ul.entries", null, sorted.map(item))
    : none("It has no objects of its own.");
}

/** @param {Part} part */
function events({ events, isWithheld }) {
  const item = (/** @type {PartEvent} */ it) =>
    h(
      "li",
      null,
      h(
        "p",
        null,
        it.isWarning && tag("warning", "warning", "warn"),
        h("strong", null, it.reason),
        h("span.when", null, it.count > 1 && `${it.count} times, `, ago(it.lastSeen)),
      ),
      it.message && h("p", null, it.message),
      h("p.muted", null, it.object),
    );
  if (events.length === 0) return [none("It has no events. Kubernetes keeps them for an hour.")];
  return [isWithheld && withheld("Messages"), h("ul.entries", null, events.map(item))];
}

/** @param {Part} part */
function values({ values, outputs }) {
  const code = (/** @type {string} */ text) => h("code", null, text);
  const set = outcome(values, (all) => {
    const rows = all.map((it) => [code(it.key), code(it.value), h("span.muted", null, it.origin)]);
    return rows.length > 0
      ? table(["Key", "Value", "Set by"], rows)
      : none("None is set, so the defaults hold.");
  });
  const given = table(
    ["Name", "Value"],
    outputs.map((pair) => pair.map(code)),
  );
  return [section("Values", set), outputs.length > 0 && section("Outputs", given)];
}

/**
 * @param {Sections} sections
 * @param {Reading} reading
 * @param {TreeNode} node
 */
function drift({ drift, stack }, { tree }, node) {
  const repair = stack && stack.sync !== "suspended" ? stack.command : tree.repair;
  const result = drift?.key === node.key ? drift.result : undefined;
  if (result === null)
    return none("Its last rollout has not completed, so nothing can have drifted from it.");

  return outcome(result, ({ objects, gaps }) => {
    const unseen = gaps.map((gap) => notice("warn", "warning", gap));
    if (objects.length === 0)
      return gaps.length > 0
        ? unseen
        : notice("good", "check", "Every object is as it was applied.");

    const remark = (/** @type {string} */ action) =>
      action === "created" ? "is missing" : action === "deleted" ? "should be gone" : "has changed";
    return [
      h("p.muted", null, "Lines with − are live, and lines with + are what was applied."),
      objects.some((it) => it.diff === null) && withheld("Diffs"),
      objects.map((it) => objectDiff(it, remark(it.action))),
      unseen,
      repair && h("p.hint", null, "To put it right, apply the tree again: ", command(repair)),
    ];
  });
}
