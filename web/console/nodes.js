// The list of nodes, one node's panel, and what would happen if some failed.
import { ActionButton, maintenanceAction, nodeActions } from "./actions.js";
import { linkTo, setParameter } from "./address.js";
import { useLoad } from "./client.js";
import { Leftovers } from "./dialog.js";
import { RecentLog } from "./logs.js";
import { Panel, Part } from "./panel.js";
import {
  Badge,
  Card,
  Changes,
  Empty,
  FailCounts,
  Fences,
  FilterField,
  NodeLink,
  ResourceLink,
  Table,
  whenLoaded,
} from "./parts.js";
import { h } from "./vendor/preact.js";

/** @import {NodeDetail, Simulation, State} from "api" */
/** @import {Loaded} from "./client.js" */

/** @param {{state: State, filter: string}} props */
export function NodeList({ state, filter }) {
  const wanted = filter.trim().toLowerCase();
  const rows = state.nodes
    .filter(({ name, kind, state }) => name.toLowerCase().includes(wanted) || kind === wanted || state === wanted)
    .toSorted((a, b) => Number(a.state === "online") - Number(b.state === "online"))
    .map((node) => [
      h(NodeLink, { name: node.name }),
      h(Badge, { state: node.state }),
      [node.kind, node.name === state.elected && ", elected", node.host && ` on ${node.host}`],
      node.running,
      node.addresses?.join(", "),
      node.version,
    ]);
  const search = h(FilterField, { filter, by: "name, kind or state" });
  return h(
    Card,
    { id: "nodes", title: "Nodes", tools: [search, h(ActionButton, { action: maintenanceAction(!state.maintenance) })] },
    h(Table, { columns: ["Node", "State", "Kind", "Resources", "Addresses", "Version"], rows, none: "Nothing matches." }),
  );
}

/** @param {{name: string, state: State}} props */
export function NodePanel({ name, state }) {
  const node = state.nodes.find((other) => other.name === name);
  if (!node) return h(Panel, { name, tools: null }, h(Empty, null, "There is no such node."));
  const running = state.resources.filter(
    ({ folded, kind, instances }) =>
      !folded && kind !== "group" && instances.some((one) => one.host === name || one.node === name),
  );
  const facts = [
    node.kind,
    name === state.elected && "elected",
    node.host && `on ${node.host}`,
    ...(node.addresses ?? []),
    node.version,
  ];
  const cue = JSON.stringify([node, running, state.revision, state.fences, state.problems.length]);
  return h(
    Panel,
    { name, tools: h(Badge, { state: node.state }) },
    h(
      "div",
      { class: "buttons" },
      ...(node.kind === "witness" ? [] : nodeActions(name)).map((action) => h(ActionButton, { action })),
      h("a", { class: "button", href: linkTo("what-if", "", { fail: name }) }, "What if it fails?"),
    ),
    h("p", { class: "faint" }, facts.filter(Boolean).join(" · ")),
    h(
      Part,
      { title: "Resources" },
      running.length
        ? h("p", null, ...running.map(({ id }, i) => [i > 0 && ", ", h(ResourceLink, { id })]))
        : h(Empty, null, "None."),
    ),
    h(Details, { name, cue }),
    h(Part, { title: "Log" }, h(RecentLog, { filter: { node: name }, cue })),
  );
}

/** @param {{name: string, cue: string}} props */
function Details({ name, cue }) {
  /** @type {Loaded<NodeDetail>} */
  const detail = useLoad(`/nodes/${encodeURIComponent(name)}`, cue);
  return whenLoaded(detail, ({ attributes, fail_counts: counts, fences }) => {
    const rows = attributes.map((attribute) => [attribute.name, attribute.value, attribute.kind]);
    return [
      h(Part, { title: "Attributes" }, h(Table, { columns: ["Name", "Value", "Kind"], rows, none: "None." })),
      h(Part, { title: "Failures" }, h(FailCounts, { counts })),
      h(Part, { title: "Fencing" }, h(Fences, { fences })),
    ];
  });
}

/** @param {{state: State, fail: string}} props fail names the nodes, with commas */
export function WhatIf({ state, fail }) {
  const failing = fail.split(",").filter(Boolean);
  /** @param {string} name */
  const toggle = (name) => {
    const others = failing.filter((other) => other !== name);
    setParameter("fail", (failing.includes(name) ? others : [...others, name]).join(","));
  };
  const boxes = state.nodes
    .filter((node) => node.kind !== "guest")
    .map(({ name }) =>
      h(
        "label",
        { key: name, class: "inline" },
        h("input", { type: "checkbox", checked: failing.includes(name), onChange: () => toggle(name) }),
        name,
      ),
    );
  return h(
    Card,
    { id: "what-if", title: "What if nodes fail?" },
    h(
      "div",
      { class: "body" },
      h("fieldset", null, h("legend", null, "These nodes vanish"), boxes),
      failing.length
        ? h(Forecast, { failing, state })
        : h(Empty, null, "Choose a node. This is played out on a copy, and changes nothing."),
    ),
  );
}

/** @param {{failing: string[], state: State}} props */
function Forecast({ failing, state }) {
  /** @type {Loaded<Simulation>} */
  const simulation = useLoad("/simulations", state, { method: "POST", body: { fail: failing } });
  return whenLoaded(simulation, ({ changes, problems, settles }) => [
    h("code", { class: "command" }, `systole simulate --fail-node ${failing.join(",")}`),
    h(Changes, { changes }),
    !settles && h("p", { class: "notice error" }, "The cluster would go on like this without settling."),
    h(Leftovers, { heading: "That would leave", problems }),
    settles && !problems.length && h("p", { class: "notice done" }, "That would leave nothing wrong that is not wrong now."),
  ]);
}
