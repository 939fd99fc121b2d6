// What surrounds every view: the top bar, news of the connection, and the list of keys.

/** @import { Child } from "../dom.js" */
/** @import { Route } from "../route.js" */
/** @import { Cluster, Sections } from "../sections.js" */

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { KEYS, showKeys } from "../keys.js";
import { href, split } from "../route.js";
import { toggleTheme } from "../theme.js";
import { iconButton, notice } from "../widgets.js";

/**
 * @param {Route} route
 * @param {Sections} sections
 * @param {boolean} isLost Whether `kadenz ui` has stopped answering.
 * @param {Child} view
 */
export function shell(route, { cluster }, isLost, view) {
  const isStale = isLost || Boolean(cluster?.lost);
  const link = isStale
    ? ["bad", "reconnecting"]
    : cluster
      ? ["good", "live"]
      : ["idle", "connecting"];

  const bar = h(
    "header.bar",
    null,
    h("a.brand", { href: href({}) }, h("img", { src: "icon.svg", alt: "" }), "kadenz"),
    crumbs(route),
    h("span.context", { title: "The kubeconfig's context" }, cluster?.context),
    h("span.link", { class: link[0] }, icon(isStale ? "warning" : "diamond"), link[1]),
    iconButton("keyboard", "Keys (?)", showKeys),
    iconButton("theme", "Light or dark (t)", toggleTheme),
  );
  const alerts = h("div.alerts", { role: "alert" }, connection(cluster, isLost));
  return [bar, alerts, h("main", { class: isStale && "stale", key: route.tree }, view), keys()];
}

/** @param {Route} route */
function crumbs({ tree }) {
  const { namespace, name } = split(tree ?? "");
  const trail = [
    h("a", { href: href({ query: { namespace } }) }, namespace),
    h("a", { href: href({ tree }) }, name),
  ];
  return h("nav.crumbs", { "aria-label": "Place" }, tree && trail);
}

/**
 * @param {Cluster | undefined} cluster
 * @param {boolean} isLost
 */
function connection(cluster, isLost) {
  if (isLost) {
    const title = h("strong", null, "The connection to kadenz ui is lost. ");
    const advice = "This is what it last sent. If you have started it again, open its new address.";
    return notice("bad", "warning", title, advice);
  }
  if (cluster?.lost) {
    const title = h("strong", null, "The connection to the cluster is lost. ");
    const advice = "This is what it last held, and kadenz keeps trying. ";
    return notice("bad", "warning", title, advice, h("span.muted", null, cluster.lost));
  }
  const text = "This user may not watch Instances, so the page may be a minute behind.";
  return cluster?.isUnwatched && notice("warn", "lock", text);
}

function keys() {
  const entry = (/** @type {string[]} */ [keys = "", effect]) => [
    h("dt", null, ...keys.split(" ").map((key) => h("kbd", null, key))),
    h("dd", null, effect),
  ];
  const close = () => document.querySelector("dialog")?.close();
  const head = h("header", null, h("h2", null, "Keys"), iconButton("close", "Close", close));
  return h("dialog", { "aria-label": "Keys" }, head, h("dl", null, KEYS.map(entry)));
}
