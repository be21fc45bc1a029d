// What can be done from the page, and the command that does the same.
import { session } from "./client.js";
import { createStore, useStore } from "./store.js";
import { h } from "./vendor/preact.js";

/**
 * @typedef {object} Action
 * @property {string} label The text of its button.
 * @property {string} title It names what is acted on too.
 * @property {string} path
 * @property {string} command
 * @property {string} [method] POST if it is not given.
 * @property {object} [body]
 * @property {boolean} [forAdmin]
 * @property {{label: string, any?: string, flag?: string}} [choice] A node is chosen; `any` words the choice of none.
 * @property {string} [node] The node that is chosen at first.
 * @property {{warning: string, name: string}} [danger] The name must be typed to go on.
 */

/** The action whose dialog is open. */
export const openAction = createStore(/** @type {Action | undefined} */ (undefined));

/** Quotes a word for a shell. @param {string} word @returns {string} */
export function quoted(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** @type {Record<string, {label: string, choice?: Action["choice"]}>} */
const RESOURCE_VERBS = {
  enable: { label: "Enable" },
  disable: { label: "Disable" },
  restart: { label: "Restart" },
  move: { label: "Move", choice: { label: "To", any: "the best other node" } },
  ban: { label: "Ban", choice: { label: "From" } },
  clear: { label: "Clear bans" },
  cleanup: { label: "Clean up", choice: { label: "On", any: "all nodes", flag: "--node" } },
  refresh: { label: "Probe again" },
  manage: { label: "Manage" },
  unmanage: { label: "Unmanage" },
};

/** @type {Record<string, {label: string, title: string, command?: string, warning?: string}>} */
const NODE_VERBS = {
  drain: { label: "Drain", title: "Drain NODE" },
  undrain: { label: "Undrain", title: "Undrain NODE" },
  standby: { label: "Standby", title: "Put NODE in standby" },
  unstandby: { label: "End standby", title: "End the standby of NODE" },
  maintenance: { label: "Maintenance", title: "Put NODE in maintenance" },
  unmaintenance: { label: "End maintenance", title: "End the maintenance of NODE" },
  cleanup: { label: "Clean up", title: "Clean up the failures on NODE", command: "resource cleanup --node" },
  fence: { label: "Fence", title: "Fence NODE", command: "fence node", warning: "This cuts the power of NODE." },
  confirm: {
    label: "Confirm it is off",
    title: "Confirm that NODE is off",
    command: "fence confirm",
    warning: "If NODE is in fact running, its services will run twice, which can destroy data.",
  },
};

/** @param {string} verb @param {string} id @param {string} [node] @returns {Action | undefined} */
export function resourceAction(verb, id, node) {
  if (!Object.hasOwn(RESOURCE_VERBS, verb)) return undefined;
  const { label, choice } = RESOURCE_VERBS[verb];
  const title = verb === "clear" ? `Clear the bans of ${id}` : `${label} ${id}`;
  const path = `/resources/${encodeURIComponent(id)}/${verb}`;
  return { label, title, choice, node, path, command: `systole resource ${verb} ${quoted(id)}` };
}

/** @param {string} verb @param {string} name @returns {Action | undefined} */
export function nodeAction(verb, name) {
  if (!Object.hasOwn(NODE_VERBS, verb)) return undefined;
  const { label, title, command = `node ${verb}`, warning } = NODE_VERBS[verb];
  return {
    label,
    title: title.replace("NODE", () => name),
    path: `/nodes/${encodeURIComponent(name)}/${verb}`,
    command: `systole ${command} ${quoted(name)}`,
    danger: warning ? { warning: warning.replace("NODE", () => name), name } : undefined,
  };
}

/** All that can be done to a node, in the order of its buttons. @param {string} name */
export function nodeActions(name) {
  return Object.keys(NODE_VERBS).map((verb) => nodeAction(verb, name));
}

/** @param {boolean} on @returns {Action} */
export function maintenanceAction(on) {
  return {
    label: on ? "Cluster maintenance" : "End cluster maintenance",
    title: on ? "Put the whole cluster in maintenance" : "End the cluster's maintenance",
    path: on ? "/maintenance" : "/unmaintenance",
    command: `systole property set maintenance-mode=${on}`,
  };
}

/** @param {string} name @param {string} value @returns {Action} */
export function propertyAction(name, value) {
  if (name === "maintenance-mode") return maintenanceAction(value === "true");
  const label = `Set ${name}=${value}`;
  const command = `systole property set ${quoted(`${name}=${value}`)}`;
  return {
    label,
    title: label,
    method: "PATCH",
    path: "/properties",
    body: { values: { [name]: value } },
    command,
    forAdmin: true,
  };
}

/** @param {number} revision @returns {Action} */
export function rollbackAction(revision) {
  const label = `Go back to revision ${revision}`;
  return {
    label,
    title: label,
    path: `/revisions/${revision}/rollback`,
    command: `systole config rollback ${revision}`,
    forAdmin: true,
  };
}

/** @type {Action} */
export const forgetFencesAction = {
  label: "Forget the fencing history",
  title: "Forget the fencing history",
  path: "/fencing/history/cleanup",
  command: "systole fence history cleanup",
};

/** A button that the token's role does not allow stays in its place, and says why. @param {{action?: Action}} props */
export function ActionButton({ action }) {
  const role = useStore(session)?.token.role;
  if (!action) return null;
  const allowed = role !== "viewer" && (role !== "operator" || !action.forAdmin);
  return h(
    "button",
    {
      type: "button",
      class: action.danger ? "danger" : "",
      disabled: !allowed,
      title: allowed ? action.command : `This needs the role ${action.forAdmin ? "admin" : "operator"}`,
      onClick: () => openAction.set(action),
    },
    action.label,
  );
}
