// The small pieces that all views share.

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Hint, ObjectDiff, Outcome } from "./sections.js" */

import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {"good" | "busy" | "idle" | "warn" | "bad" | "note"} Tone */

/** @satisfies {Record<string, [IconName, Tone]>} */
const LOOKS = {
  ready: ["check", "good"],
  complete: ["check", "good"],
  synced: ["check", "good"],
  running: ["spinner", "busy"],
  waiting: ["spinner", "busy"],
  syncing: ["spinner", "busy"],
  pending: ["queued", "idle"],
  stuck: ["stop", "bad"],
  failed: ["cross", "bad"],
  "not synced": ["cross", "bad"],
  missing: ["hole", "bad"],
  unhealthy: ["warning", "warn"],
  retrying: ["warning", "warn"],
  drifted: ["drift", "warn"],
  unknown: ["question", "warn"],
  suspended: ["pause", "idle"],
  removing: ["minus", "busy"],
  removed: ["minus", "idle"],
  superseded: ["minus", "idle"],
  "to approve": ["review", "note"],
};

/** @typedef {keyof typeof LOOKS} Word */

/** @param {Word} word */
export function toneOf(word) {
  return LOOKS[word][1];
}

/** @param {Word} word */
export function mark(word) {
  return h("span.mark", { class: toneOf(word) }, icon(LOOKS[word][0]));
}

/**
 * A state, by its shape, its word and its colour.
 * @param {Word} word
 */
export function badge(word) {
  return h("span.badge", { class: toneOf(word) }, icon(LOOKS[word][0]), word);
}

/**
 * @param {IconName} name
 * @param {string} text
 * @param {Tone} [tone]
 */
export function tag(name, text, tone = "idle") {
  return h("span.tag", { class: tone, key: name }, icon(name), text);
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {(event: MouseEvent) => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  const props = { type: "button", title: label, "aria-label": label, onclick };
  return h("button.icon-button", props, icon(name));
}

/**
 * The page changes nothing, so it offers the command that would.
 * @param {string} text
 */
export function command(text) {
  const copy = async (/** @type {MouseEvent} */ event) => {
    const button = /** @type {HTMLElement} */ (event.currentTarget);
    await navigator.clipboard.writeText(text);
    button.toggleAttribute("data-copied", true);
    setTimeout(() => button.toggleAttribute("data-copied", false), 1500);
  };
  return h(
    "span.command",
    null,
    h(
      "code",
      null,
      text.split(/( )/).map((word) => (word.trim() ? h("span", null, word) : word)),
    ),
    iconButton("copy", "Copy the command", copy),
  );
}

/** @param {Hint} pieces */
export function hint(pieces) {
  const [first, ...rest] = pieces.map((it) => ("command" in it ? command(it.command) : it.words));
  return h("p.hint", null, typeof first === "string" ? sentence(first) : first, rest);
}

/**
 * kadenz's messages start in lower case.
 * @param {string} text
 */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {Tone} tone
 * @param {IconName} name
 * @param {Child[]} content
 */
export function notice(tone, name, ...content) {
  return h("div.notice", { class: tone, key: name }, icon(name), h("div", null, ...content));
}

/**
 * In place of a view that has nothing to show.
 * @param {IconName} name
 * @param {string} title
 * @param {Child[]} content
 */
export function empty(name, title, ...content) {
  return h("div.empty", null, icon(name), h("h2", null, title), ...content);
}

export function loading() {
  return h("p.loading", { role: "status" }, icon("spinner"), "Reading…");
}

/**
 * @template T
 * @param {Outcome<T> | undefined} read
 * @param {(found: T) => Child} show
 */
export function outcome(read, show) {
  if (!read) return loading();
  return "ok" in read ? show(read.ok) : notice("warn", "warning", "Cannot read this: ", read.error);
}

/**
 * @param {string} label
 * @param {{ name: string, href: string, isCurrent: boolean, more?: Child }[]} items
 */
export function tabs(label, items) {
  const tab = (/** @type {typeof items[number]} */ { name, href, isCurrent, more }) =>
    h("a", { key: name, href, "aria-current": isCurrent && "page" }, name, more);
  return h("nav.tabs", { "aria-label": label }, items.map(tab));
}

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const head = headings.map((text) => h("th", { scope: "col" }, text));
  const row = (/** @type {Child[]} */ cells) =>
    h("tr", null, ...cells.map((cell, at) => h("td", { "data-heading": headings[at] }, cell)));
  return h("table", null, h("thead", null, h("tr", null, head)), h("tbody", null, rows.map(row)));
}

/**
 * Text with its lines as they are, in a box that the keyboard can scroll.
 * @param {string} kind
 * @param {Child} content
 */
export function listing(kind, content) {
  return h(`pre.${kind}`, { tabindex: 0 }, content);
}

/**
 * @param {ObjectDiff} object
 * @param {string} remark
 * @param {boolean} [open]
 */
export function objectDiff({ title, diff }, remark, open = true) {
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "dropped", "@": "hunk" };
  const line = (/** @type {string} */ text) =>
    h("span", { class: kinds[text.charAt(0)] }, `${text}\n`);
  const summary = h("summary", null, h("strong", null, title), " ", h("span.muted", null, remark));
  const lines = diff && listing("diff", diff.trimEnd().split("\n").map(line));
  return h("details.card", { key: title, open }, summary, lines);
}
