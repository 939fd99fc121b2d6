// All that a link must keep is in the address, after the `#`:
// `/` for the overview, or `/namespace/name/view`, and then a query.

/**
 * @typedef {object} Route
 * @property {string | null} tree
 * @property {string} view
 * @property {Record<string, string | undefined>} query
 */

export const GRAPH = "graph";

/** @returns {Route} */
export function current() {
  const [, path = "", search = ""] = /^#?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const [namespace, name, view] = path.split("/").filter(Boolean);
  const query = Object.fromEntries(new URLSearchParams(search));
  return { tree: namespace && name ? `${namespace}/${name}` : null, view: view ?? GRAPH, query };
}

/**
 * Whatever it is given, the result stays on this page.
 * @param {Partial<Route>} route
 */
export function href({ tree, view = GRAPH, query = {} }) {
  const path = [tree, tree && view !== GRAPH && view].filter(Boolean).join("/");
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [[key, value]] : []));
  const search = new URLSearchParams(given).toString().replaceAll("%2F", "/");
  return `#/${path}${search && `?${search}`}`;
}

/**
 * The same view, with some of its query changed.
 * @param {Route} route
 * @param {Route["query"]} changes
 */
export function changed(route, changes) {
  return href({ ...route, query: { ...route.query, ...changes } });
}

/**
 * Changes the query, and adds no step for the back button.
 * @param {Route["query"]} changes
 */
export function adjust(changes) {
  location.replace(changed(current(), changes));
}

/** @param {string} key */
export function split(key) {
  const [namespace = "", name = ""] = key.split("/");
  return { namespace, name };
}
