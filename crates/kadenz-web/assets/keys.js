// The keyboard. Each key does what some link or button does.

import { toggleTheme } from "./theme.js";
import { viewport } from "./viewport.js";

export const KEYS = [
  ["/", "Search the overview"],
  ["↑ ↓ ← →", "Move between trees, or between parts"],
  ["Enter", "Open a tree, or a part"],
  ["Esc", "Close the part, or leave the search"],
  ["1 2 3 4", "Graph, timeline, history, source"],
  ["[ ]", "The part's previous and next tab"],
  ["f", "Fold or unfold a bundle"],
  ["+ − 0", "Zoom in, zoom out, fit"],
  ["o", "Go to the overview"],
  ["t", "Light or dark"],
  ["?", "This list"],
];

/** @type {Record<string, [number, number]>} */
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * @param {string} selector
 * @param {ParentNode | null | undefined} [within]
 */
function all(selector, within = document) {
  return /** @type {HTMLElement[]} */ ([...(within?.querySelectorAll(selector) ?? [])]);
}

export function showKeys() {
  document.querySelector("dialog")?.showModal();
}

/** @type {Record<string, () => unknown>} */
const ACTIONS = {
  "/": () => all("input[type=search]")[0]?.focus(),
  Escape: closePart,
  "[": () => stepTab(-1),
  "]": () => stepTab(1),
  f: () => all(".fold", document.activeElement?.closest(".tile"))[0]?.click(),
  "+": () => viewport.zoom(1),
  "=": () => viewport.zoom(1),
  "-": () => viewport.zoom(-1),
  0: () => viewport.fit(),
  o: () => all(".brand")[0]?.click(),
  t: toggleTheme,
  "?": showKeys,
};

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const { key, target } = event;
  const isModified = event.metaKey || event.ctrlKey !== event.altKey;
  if (isModified || document.querySelector("dialog[open]")) return;
  if (target instanceof HTMLSelectElement) return;
  if (target instanceof HTMLInputElement) {
    if (key === "Escape") target.blur();
    if (key === "Enter") all("[data-stop]")[0]?.click();
    if (key !== "ArrowDown") return;
  }

  const direction = DIRECTIONS[key];
  if (direction) {
    if (move(direction)) event.preventDefault();
  } else if (/^[1-4]$/.test(key)) {
    all(".tree-head .tabs a")[Number(key) - 1]?.click();
  } else if (Object.hasOwn(ACTIONS, key)) {
    event.preventDefault();
    ACTIONS[key]?.();
  }
}

function closePart() {
  all(".selected [data-stop], .selected[data-stop]")[0]?.focus();
  all(".panel .dismiss")[0]?.click();
}

/** @param {number} step */
function stepTab(step) {
  const tabs = all(".panel .tabs a");
  const at = tabs.findIndex((tab) => tab.hasAttribute("aria-current"));
  tabs.at((at + step) % tabs.length)?.click();
}

/**
 * Moves the focus to the nearest row or part that lies this way. Tells whether the key is used up.
 * @param {[number, number]} direction
 */
function move([dx, dy]) {
  const [stops, from] = [all("[data-stop]"), document.activeElement];
  if (stops.length === 0 || from?.closest(".panel, pre")) return false;
  if (!from?.hasAttribute("data-stop")) {
    (all(".selected [data-stop], .cause > [data-stop]")[0] ?? stops[0])?.focus();
    return true;
  }

  const origin = from.getBoundingClientRect();
  let [nearest, least] = [/** @type {HTMLElement | null} */ (null), Infinity];
  for (const stop of stops) {
    const { left, top } = stop.getBoundingClientRect();
    const [x, y] = [left - origin.left, top - origin.top];
    const [ahead, aside] = [x * dx + y * dy, Math.abs(x * dy + y * dx)];
    if (ahead > 1 && ahead + 3 * aside < least) [nearest, least] = [stop, ahead + 3 * aside];
  }
  nearest?.focus();
  return true;
}
