// Resources against nodes. Only occupied cells are elements, so the cost follows the instances, not rows times columns.
import { besideOverview } from "./address.js";
import { applyFilter, troubledFirst, wordFor } from "./filter.js";
import { Card, count, Empty, FilterField } from "./parts.js";
import { useEffect, useMemo, useRef, useState } from "./vendor/hooks.js";
import { h } from "./vendor/preact.js";

/** @import {Instance, Node, Resource, State} from "api" */
/** @import {Family} from "./filter.js" */

/** Above this many nodes, columns are too narrow for words. */
const MOST_NAMED_NODES = 7;
/** A dense header names about this many of its nodes. */
const TICKS = 6;
/** The rows that are drawn at first, and that each press of "Show more" adds. */
const PAGE = 100;
/** How long the rows keep their order after the pointer has moved over them or a key was pressed, in milliseconds. */
const STILLNESS = 3000;

/**
 * Keeps rows in their order while someone aims at them. New ones go to the end meanwhile.
 * @param {Family[]} families
 * @param {string} filter
 * @returns {[Family[], () => void]} the rows, and what to call on each sign of aiming
 */
function useStillOrder(families, filter) {
  const [aiming, setAiming] = useState(false);
  const timer = useRef(0);
  const last = useRef({ filter, places: new Map() });
  useEffect(() => () => clearTimeout(timer.current), []);
  const aim = () => {
    setAiming(true);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => setAiming(false), STILLNESS);
  };
  const { places } = last.current;
  /** @param {Family} family */
  const placeOf = (family) => places.get(family[0].id) ?? places.size;
  const ordered = aiming && filter === last.current.filter ? families.toSorted((a, b) => placeOf(a) - placeOf(b)) : families;
  last.current = { filter, places: new Map(ordered.map((family, i) => [family[0].id, i])) };
  return [ordered, aim];
}

/** A browser drops the focus of an element that is moved among its siblings, so it is given back. */
function useKeptFocus() {
  const focused = document.activeElement;
  useEffect(() => {
    const wasDropped = document.activeElement === document.body && focused instanceof HTMLElement && focused.isConnected;
    if (wasDropped) focused.focus({ preventScroll: true });
  });
}

/** @param {{state: State, filter: string, chosen: string}} props */
export function Matrix({ state, filter, chosen }) {
  const [most, setMost] = useState(PAGE);
  const { nodes, families } = useMemo(() => applyFilter(state, filter), [state, filter]);
  const [ordered, aim] = useStillOrder(troubledFirst(families, state), filter);
  useKeptFocus();
  const rows = ordered.flat().filter((resource) => !resource.folded);
  const dense = nodes.length > MOST_NAMED_NODES;
  // Thin columns show only whether their node is lost, so no other state of a node has all rows drawn again.
  const layout = JSON.stringify(nodes.map(({ name, state }) => [name, dense ? state === "unclean" : state]));
  const columns = useMemo(() => new Map(nodes.map((node, i) => [node.name, { column: i + 1, state: node.state }])), [layout]);
  const search = h(FilterField, { id: "filter", filter, by: "name, node or state" });
  return h(
    Card,
    { id: "resources", title: "Resources", tools: search },
    h(
      "div",
      { id: "matrix", class: dense ? "dense" : "", style: { "--nodes": nodes.length || 1 }, onPointerMove: aim, onKeyDown: aim },
      dense ? h(DenseHeader, { nodes }) : h(Header, { nodes, elected: state.elected }),
      rows.slice(0, most).map((resource) => {
        const href = besideOverview("resources", resource.id);
        return h(Row, { key: resource.id, resource, columns, dense, href, chosen: resource.id === chosen });
      }),
    ),
    !rows.length && h(Empty, null, filter ? "Nothing matches." : "No resources yet. Add one with: systole resource create"),
    rows.length > most &&
      h(
        "div",
        { class: "buttons more" },
        h("button", { type: "button", onClick: () => setMost(most + PAGE) }, "Show more"),
        h("span", { class: "faint" }, `${most} of ${rows.length} rows, those in trouble first`),
      ),
  );
}

/** @param {{nodes: Node[], elected: string}} props */
function Header({ nodes, elected }) {
  const links = nodes.map(({ name, state, kind }, i) => {
    const facts = [state, name === elected && "elected", kind !== "controller" && kind].filter(Boolean).join(" · ");
    const attributes = { key: name, class: `host ${state}`, href: besideOverview("nodes", name), "data-node": name };
    return h("a", { ...attributes, style: { "--column": i + 1 } }, h("b", null, name), " ", h("small", null, facts));
  });
  return h(
    "div",
    { class: "row head" },
    h("span", { class: "label faint" }, count(nodes.length, "node")),
    h("span", { class: "track" }, links),
  );
}

/** Each node is a thin column, too thin to be a link. @param {{nodes: Node[]}} props */
function DenseHeader({ nodes }) {
  const stride = Math.ceil(nodes.length / TICKS);
  const marks = nodes.flatMap(({ name, state }, i) => [
    h("span", { class: `host ${state}`, title: `${name}: ${state}`, "data-node": name, style: { "--column": i + 1 } }),
    i % stride === 0 &&
      h("small", { class: "tick", style: { "--column": i + 1, "--span": Math.min(stride, nodes.length - i) } }, name),
  ]);
  const label = h("a", { class: "label", href: besideOverview("nodes") }, count(nodes.length, "node"));
  return h("div", { class: "row head" }, label, h("span", { class: "track", "aria-hidden": true }, marks));
}

/** @typedef {Map<string, {column: number, state: string}>} Columns */

/** @param {{resource: Resource, columns: Columns, dense: boolean, href: string, chosen: boolean}} props */
function Row({ resource, columns, dense, href, chosen }) {
  const content = useMemo(
    () => [
      h(Label, { resource, dense }),
      h("span", { class: "track", "aria-hidden": dense }, showTrack(resource, columns, dense)),
    ],
    [resource, columns, dense],
  );
  return h("a", { class: "row", href, "data-resource": resource.id, "aria-current": chosen }, content);
}

/** @param {{resource: Resource, dense: boolean}} props */
function Label({ resource, dense }) {
  const { id, kind, agent = "", state, depth, instances, description } = resource;
  const type = kind === "bundle" ? agent : agent.split(":").at(-1);
  const hosts = [...new Set(instances.map((instance) => instance.host))];
  return h(
    "span",
    { class: "label", style: { "--depth": depth } },
    h("b", null, id),
    " ",
    h("small", null, kind === "primitive" ? type : `${kind} ${type}`),
    " ",
    state !== "started" && h("em", { class: state }, state === "pending" ? "changing" : state),
    dense &&
      hosts.length > 0 &&
      h("em", { class: "where" }, ` on ${hosts.length > 2 ? count(hosts.length, "node") : hosts.join(", ")}`),
    description && h("small", { class: "description" }, ` ${description}`),
  );
}

/** @param {Resource} resource @param {Columns} columns @param {boolean} dense */
function showTrack(resource, columns, dense) {
  const absent = dense ? [] : [...columns.values()].filter(({ state }) => state !== "online");
  const shades = absent.map(({ column, state }) => h("span", { class: `shade ${state}`, style: { "--column": column } }));
  const cells = [...Map.groupBy(resource.instances, (instance) => instance.host)].map(([host, instances]) => {
    const place = columns.get(host);
    if (!place) return null;
    const [tone, word] = sumUp(instances, place.state);
    const attributes = {
      class: `cell ${tone}`,
      "data-node": host,
      title: `${host}: ${word}`,
      style: { "--column": place.column },
    };
    return h("span", attributes, !dense && [h("span", { class: "on" }, ` ${host} `), word]);
  });
  return [shades, cells];
}

/** @param {Instance[]} instances those on one node @param {string} nodeState @returns {[tone: string, word: string]} */
function sumUp(instances, nodeState) {
  if (nodeState === "unclean") return ["failed", "unknown"];
  const worst =
    instances.find((instance) => instance.pending) ??
    instances.find((instance) => instance.failed) ??
    instances.find((instance) => instance.role === "Promoted") ??
    instances[0];
  const word = wordFor(worst);
  const tone = worst.pending ? "pending" : word === "failed" || word === "promoted" ? word : "started";
  return [tone, instances.length > 1 ? `${word} ×${instances.length}` : word];
}
