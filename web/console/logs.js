// Systole's log and the agents' output, from all nodes.
import { linkTo, queryOf, setParameter } from "./address.js";
import { useLoad, useTicks } from "./client.js";
import { Card, Empty, Time, whenLoaded, withText } from "./parts.js";
import { h } from "./vendor/preact.js";

/** @import {Logs, State} from "api" */
/** @import {Loaded} from "./client.js" */

/** @typedef {{resource?: string, node?: string}} LogFilter */

/** Milliseconds between two readings of the log, each of which asks every node. */
const READING_INTERVAL = 5000;

/** @param {{filter: LogFilter, last: number, cue: unknown}} props */
function Entries({ filter, last, cue }) {
  /** @type {Loaded<Logs>} */
  const logs = useLoad(`/logs${queryOf({ ...filter, last: String(last) })}`, cue);
  return whenLoaded(logs, ({ entries, missing }) => {
    const items = entries
      .toReversed()
      .map(({ node, sequence, at, level, text, output }) =>
        h(
          "li",
          { key: `${node} ${sequence}`, class: level === "warn" || level === "error" ? "failed" : "" },
          h(Time, { at }),
          h("b", null, ` ${node} `),
          h("span", { class: "said" }, text),
          output && h("pre", null, output),
        ),
      );
    return [
      missing.map(({ node, error }) => h("p", { class: "notice warning" }, `The log of ${node} is missing: ${error}`)),
      items.length ? h("ol", { class: "entries log" }, items) : h(Empty, null, "Nothing is in the log."),
    ];
  });
}

/** @param {{filter: LogFilter, cue: unknown}} props */
export function RecentLog({ filter, cue }) {
  return [h(Entries, { filter, last: 10, cue }), h("a", { href: linkTo("logs", "", filter) }, "More of this log")];
}

/** @param {{name: string, label: string, chosen?: string, choices: string[]}} props */
function Choice({ name, label, chosen = "", choices }) {
  const options = [...new Set(["", ...choices, chosen])].map((value) => h("option", { key: value, value }, value || "all"));
  const onChange = withText((text) => setParameter(name, text));
  return h("label", { class: "inline" }, label, h("select", { value: chosen, onChange }, options));
}

/** @param {{state: State} & LogFilter} props */
export function LogPage({ state, resource, node }) {
  const tools = [
    h(Choice, { name: "resource", label: "Resource", chosen: resource, choices: state.resources.map(({ id }) => id) }),
    h(Choice, { name: "node", label: "Node", chosen: node, choices: state.nodes.map(({ name }) => name) }),
  ];
  const cue = useTicks(READING_INTERVAL);
  return h(Card, { id: "logs", title: "Logs, newest first", tools }, h(Entries, { filter: { resource, node }, last: 300, cue }));
}
