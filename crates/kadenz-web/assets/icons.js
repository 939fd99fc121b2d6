// Each state has a shape of its own, so that none is told by colour alone.

import { h } from "./dom.js";

const CIRCLE = "M8 1a7 7 0 1 0 0 14A7 7 0 0 0 8 1z";
const RING = "M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8z";
const SQUARE =
  "M4 1.5h8A2.5 2.5 0 0 1 14.5 4v8a2.5 2.5 0 0 1-2.5 2.5H4A2.5 2.5 0 0 1 1.5 12V4A2.5 2.5 0 0 1 4 1.5z";
const OCTAGON = "M5.1 1h5.8L15 5.1v5.8L10.9 15H5.1L1 10.9V5.1z";
const TRIANGLE =
  "M6.9 1.7a1.3 1.3 0 0 1 2.2 0l6.4 11a1.3 1.3 0 0 1-1.1 1.9H1.6a1.3 1.3 0 0 1-1.1-1.9z";
const DIAMOND = "M8 .5 15.5 8 8 15.5.5 8z";
const CROSS = "M5.6 5.6l4.8 4.8M10.4 5.6l-4.8 4.8";

/** Each path has the class that draws it: `solid`, a `mark` on that, a `line`, or `dashes`. */
const PATHS = {
  check: { solid: CIRCLE, mark: "M5 8.3l2 2 4-4.3" },
  spinner: { faint: RING, line: "M8 1.8A6.2 6.2 0 0 1 14.2 8" },
  queued: { dashes: RING },
  cross: { solid: SQUARE, mark: CROSS },
  stop: { solid: OCTAGON, mark: "M8 4.6v4M8 11.3v.1" },
  warning: { solid: TRIANGLE, mark: "M8 5.8v3.4M8 11.8v.1" },
  pause: { solid: "M3.5 2.5h3v11h-3zM9.5 2.5h3v11h-3z" },
  minus: { line: `${RING}M5.3 8h5.4` },
  hole: { dashes: SQUARE, line: CROSS },
  question: { solid: DIAMOND, mark: "M6.5 6.5a1.5 1.5 0 1 1 2 1.4L8 8.7M8 11v.1" },
  diamond: { solid: "M8 2.5 13.5 8 8 13.5 2.5 8z" },
  info: { line: `${RING}M8 7.5V11M8 5v.1` },
  drift: { line: "M3 6h10M3 10h10M10.5 2.5l-5 11" },
  review: {
    line: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8z",
    solid: "M8 6a2 2 0 1 0 0 4 2 2 0 0 0 0-4z",
  },
  shared: {
    line: "M6 4.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM10 4.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7z",
  },
  branch: {
    line: "M4.5 2v8.5M4.5 10.5a1.75 1.75 0 1 0 0 3.5 1.75 1.75 0 0 0 0-3.5zM11.5 3a1.75 1.75 0 1 0 0 3.5 1.75 1.75 0 0 0 0-3.5zM11.5 6.5c0 3-3 4.5-5.3 5.3",
  },
  search: { line: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5 14 14" },
  copy: { line: "M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1" },
  close: { line: "M4 4l8 8M12 4l-8 8" },
  down: { line: "M4 6l4 4 4-4" },
  right: { line: "M6 4l4 4-4 4" },
  plus: { line: "M3.5 8h9M8 3.5v9" },
  dash: { line: "M3.5 8h9" },
  fit: { line: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10" },
  theme: { line: RING, solid: "M8 1.8a6.2 6.2 0 0 1 0 12.4z" },
  keyboard: { line: "M1.5 4h13v8h-13zM4.5 6.7v.1M8 6.7v.1M11.5 6.7v.1M5.5 9.5h5" },
  lock: { line: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2" },
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const paths = Object.entries(PATHS[name]).map(([kind, d]) => h(`path.${kind}`, { d }));
  return h("svg.icon", { "data-name": name, viewBox: "0 0 16 16", "aria-hidden": "true" }, paths);
}
