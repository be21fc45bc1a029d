// @ts-check
// Draws resources against nodes. Only occupied cells are elements, so the cost
// follows the number of instances, not rows times columns.
import { byId, count, element } from "./dom.js";

/** @typedef {{name: string, kind: string, state: string}} ClusterNode */
/** @typedef {{node: string, host: string, role: string, failed?: boolean, pending?: string}} Instance */
/** @typedef {{id: string, kind: string, agent?: string, depth: number, folded?: boolean, state: string, instances: Instance[]}} Resource */

/** Above this many nodes, columns are too narrow for words. */
const MOST_NAMED_NODES = 10;
/** A dense header names about this many of its nodes. */
const TICKS = 8;

/**
 * @param {{nodes: ClusterNode[], resources: Resource[], elected: string}} cluster
 * @param {string} filter
 * @param {string} chosen the resource that is being explained
 * @param {(id: string) => void} choose
 */
export function drawMatrix(cluster, filter, chosen, choose) {
  const { nodes, resources } = narrow(cluster, filter.trim().toLowerCase());
  const dense = nodes.length > MOST_NAMED_NODES;
  const columns = new Map(nodes.map((node, i) => [node.name, i + 1]));
  const absent = nodes.filter((node) => node.state !== "online");

  const rows = resources.map((resource) => {
    const shades = absent.map((node) => place(element("span", `shade ${node.state}`), columns.get(node.name)));
    const cells = [...Map.groupBy(resource.instances, (instance) => instance.host)]
      .filter(([host]) => columns.has(host) && resource.kind !== "group")
      .map(([host, instances]) => place(cell(resource, host, instances, dense), columns.get(host)));
    const row = element("button", resource.id === chosen ? "row chosen" : "row", label(resource, dense), element("span", "track", ...shades, ...cells));
    row.dataset.resource = resource.id;
    row.onclick = () => choose(resource.id);
    return row;
  });

  const matrix = byId("matrix");
  matrix.className = dense ? "dense" : "";
  matrix.style.setProperty("--nodes", String(Math.max(1, nodes.length)));
  const none = filter ? "Nothing matches." : "No resources yet. Add one with: systole resource create";
  matrix.replaceChildren(header(nodes, cluster.elected, dense), ...(rows.length ? rows : [element("p", "empty", none)]));
  byId("absent").replaceChildren(...(dense ? absent : []).map((node) => element("span", `chip ${node.state}`, `${node.name} ${node.state}`)));
}

/**
 * Keeps the nodes that match and what runs on them, or else the resources that match.
 * @param {{nodes: ClusterNode[], resources: Resource[]}} cluster
 * @param {string} filter
 * @returns {{nodes: ClusterNode[], resources: Resource[]}}
 */
function narrow(cluster, filter) {
  const nodes = cluster.nodes.filter((node) => node.kind !== "guest");
  const resources = cluster.resources.filter((resource) => !resource.folded);
  const named = resources.filter((resource) => resource.id.toLowerCase().includes(filter));
  const hosts = nodes.filter((node) => node.name.toLowerCase().includes(filter));
  // A remote node shares its name with the resource that connects to it.
  const isNode = hosts.some((node) => node.name.toLowerCase() === filter);
  if (!isNode && (named.length || !hosts.length)) return { nodes, resources: named };
  const names = new Set(hosts.map((node) => node.name));
  return { nodes: hosts, resources: resources.filter((resource) => resource.instances.some((instance) => names.has(instance.host))) };
}

/** @param {HTMLElement} item @param {number|string|undefined} column @returns {HTMLElement} */
function place(item, column) {
  item.style.gridColumn = String(column);
  return item;
}

/** @param {ClusterNode[]} nodes @param {string} elected @param {boolean} dense @returns {HTMLElement} */
function header(nodes, elected, dense) {
  const track = element("span", "track");
  const stride = Math.ceil(nodes.length / TICKS);
  nodes.forEach((node, i) => {
    const state = [node.state, node.name === elected ? "elected" : "", node.kind === "controller" ? "" : node.kind].filter(Boolean).join(" · ");
    const item = element("span", `node ${node.state}`, ...(dense ? [] : [element("b", "", node.name), element("small", "", state)]));
    item.title = `${node.name}: ${state}`;
    item.dataset.node = node.name;
    track.append(place(item, i + 1));
    if (dense && i % stride === 0) {
      track.append(place(element("small", "tick", node.name), `${i + 1} / span ${Math.min(stride, nodes.length - i)}`));
    }
  });
  return element("div", "row head", element("span", "label", element("small", "", `${count(nodes.length, "node")} · click a resource for why`)), track);
}

/** @param {Resource} resource @param {boolean} dense @returns {HTMLElement} */
function label(resource, dense) {
  const agent = resource.agent?.split(":").at(-1) ?? "";
  const kind = resource.kind === "primitive" ? agent : `${resource.kind} ${agent}`;
  const made = element("span", "label", element("b", "", resource.id), element("small", "", kind));
  if (resource.state !== "started") made.append(element("em", resource.state, resource.state));
  else if (dense) made.append(element("em", "", resource.instances.length === 1 ? resource.instances[0].host : `×${resource.instances.length}`));
  made.title = `${resource.id} ${resource.agent ?? ""}`;
  made.style.setProperty("--depth", String(resource.depth));
  return made;
}

/** @param {Resource} resource @param {string} host @param {Instance[]} instances @param {boolean} dense @returns {HTMLElement} */
function cell(resource, host, instances, dense) {
  const pending = instances.find((instance) => instance.pending)?.pending;
  let [state, word] = ["started", instances[0].role === "Unpromoted" ? "unpromoted" : "running"];
  if (instances.some((instance) => instance.role === "Promoted")) [state, word] = ["promoted", "promoted"];
  if (instances.some((instance) => instance.failed)) [state, word] = ["failed", "failed"];
  if (pending) [state, word] = ["pending", `${pending}…`];
  if (instances.length > 1) word += ` ×${instances.length}`;
  const made = element("span", `cell ${state}`, dense ? "" : word);
  made.title = `${resource.id} on ${host}: ${word}`;
  made.dataset.node = host;
  return made;
}
