/** @import { Time } from "./sections.js" */

import { h } from "./dom.js";

/**
 * Such as `0.4s`, `12s`, `3m05s` or `2d4h`. Clocks differ, so a negative time reads as none.
 * @param {number} milliseconds
 */
export function duration(milliseconds) {
  const tenths = Math.max(0, Math.floor(milliseconds / 100));
  const seconds = Math.floor(tenths / 10);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  const two = (/** @type {number} */ number) => String(number).padStart(2, "0");

  if (tenths < 1) return "<0.1s";
  if (seconds < 10) return `${(tenths / 10).toFixed(1)}s`;
  if (minutes < 1) return `${seconds}s`;
  if (hours < 1) return `${minutes}m${two(seconds % 60)}s`;
  if (hours < 24) return `${hours}h${two(minutes % 60)}m`;
  return `${Math.floor(hours / 24)}d${hours % 24}h`;
}

/**
 * @param {Time | null} from
 * @param {Time | null} [to] Now, if there is none.
 */
export function elapsed(from, to) {
  return from ? duration((to ? Date.parse(to) : Date.now()) - Date.parse(from)) : "";
}

/** @param {Time | null} time */
export function ago(time) {
  if (!time) return null;
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  const [hours, days] = [Math.floor(minutes / 60), Math.floor(minutes / 1440)];
  const age = days > 0 ? `${days}d` : hours > 0 ? `${hours}h` : `${minutes}m`;
  return h("time", { datetime: time, title: time }, minutes < 1 ? "just now" : `${age} ago`);
}
