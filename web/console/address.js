// The address's fragment is [TOKEN][/VIEW[/NAME]][?PARAMETERS]. A browser sends it to nobody.
// A token is taken out at once and kept for the tab, so the address is safe to share.
import { createStore } from "./store.js";

/** @typedef {{view: string, name: string, parameters: Record<string, string>}} Place */

export const token = createStore(sessionStorage.getItem("token") ?? "");
token.listeners.add(() => sessionStorage.setItem("token", token.get()));

export const place = createStore(readAddress());
addEventListener("hashchange", () => place.set(readAddress()));

/** @returns {Place} */
function readAddress() {
  const [, given = "", path = "", query = ""] = location.hash.match(/^#([^/?]*)\/?([^?]*)\??(.*)$/) ?? [];
  const [view, name = ""] = path.split("/");
  const read = { view, name: decodeName(name), parameters: Object.fromEntries(new URLSearchParams(query)) };
  if (given) {
    token.set(given);
    history.replaceState(null, "", linkTo(read.view, read.name, read.parameters));
  }
  return read;
}

/** @param {string} name @returns {string} */
function decodeName(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

/**
 * Writes parameters as a query with its question mark, and leaves out those that are empty.
 * @param {Record<string, string | undefined>} parameters
 * @returns {string}
 */
export function queryOf(parameters) {
  const query = new URLSearchParams(Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return query.size ? `?${query}` : "";
}

/**
 * @param {string} view
 * @param {string} [name]
 * @param {Record<string, string | undefined>} [parameters]
 * @returns {string}
 */
export function linkTo(view, name = "", parameters = {}) {
  return `#/${view}${name && `/${encodeURIComponent(name)}`}${queryOf(parameters)}`;
}

/**
 * Links to a resource or a node beside the overview, which keeps its filter.
 * @param {"resources" | "nodes" | ""} view
 * @param {string} [name]
 * @returns {string}
 */
export function besideOverview(view, name) {
  return linkTo(view, name, { filter: place.get().parameters.filter });
}

/**
 * Changes one parameter of the present view, without a new entry in the browser's history.
 * @param {string} name
 * @param {string} value
 */
export function setParameter(name, value) {
  const now = place.get();
  const parameters = { ...now.parameters, [name]: value };
  history.replaceState(null, "", linkTo(now.view, now.name, parameters));
  place.set({ ...now, parameters });
}
