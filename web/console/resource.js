// One resource: what can be done to it, why it is where it is, its configuration, failures and log.
import { ActionButton, resourceAction } from "./actions.js";
import { useLoad } from "./client.js";
import { wordFor } from "./filter.js";
import { RecentLog } from "./logs.js";
import { Panel, Part } from "./panel.js";
import { Badge, Empty, FailCounts, NodeLink, ResourceLink, Table, Text, whenLoaded, withText } from "./parts.js";
import { Problems } from "./problems.js";
import { useState } from "./vendor/hooks.js";
import { h } from "./vendor/preact.js";

/** @import {Element, Explanation, Resource, ResourceDetail, State} from "api" */
/** @import {Loaded} from "./client.js" */

const VERBS = ["enable", "disable", "restart", "move", "ban", "clear", "cleanup", "manage", "unmanage"];
const MOST_INSTANCES = 12;

/** @param {{id: string, state: State}} props */
export function ResourcePanel({ id, state }) {
  const resource = state.resources.find((other) => other.id === id);
  if (!resource) return h(Panel, { name: id, tools: null }, h(Empty, null, "There is no such resource."));
  const members = state.resources.filter((other) => other.parent === id);
  const problems = state.problems.filter((problem) => [resource, ...members].some((own) => own.id === problem.resource));
  // What runs elsewhere changes often in a large cluster, and seldom bears on this resource.
  const cue = JSON.stringify([resource, members, problems, state.revision, state.tally.online, state.activity.length > 0]);
  const actions = VERBS.map((verb) => resourceAction(verb, id, verb === "ban" ? resource.instances[0]?.node : undefined));
  return h(
    Panel,
    { name: id, tools: h(Badge, { state: resource.state }) },
    h("div", { class: "buttons" }, ...actions.map((action) => h(ActionButton, { action }))),
    h(Summary, { resource, members }),
    problems.length > 0 && h(Problems, { problems }),
    h(Part, { title: "Why it is where it is" }, h(Why, { key: id, id, cue })),
    h(Details, { id, cue }),
    h(Part, { title: "Log" }, h(RecentLog, { filter: { resource: id }, cue })),
  );
}

/** @param {{resource: Resource, members: Resource[]}} props */
function Summary({ resource, members }) {
  const { kind, agent, description, parent, instances } = resource;
  const places = instances
    .slice(0, MOST_INSTANCES)
    .map((instance, i) => [
      i > 0 && ", ",
      h(NodeLink, { name: instance.host }),
      ` (${[instance.replica, wordFor(instance)].filter(Boolean).join(", ")})`,
    ]);
  return [
    description && h("p", null, description),
    h("p", { class: "faint" }, [kind, agent].filter(Boolean).join(" "), parent && [" in ", h(ResourceLink, { id: parent })]),
    members.length > 0 &&
      h("p", null, "Holds ", ...members.map((member, i) => [i > 0 && ", ", h(ResourceLink, { id: member.id })])),
    places.length > 0 &&
      h("p", null, "On ", places, instances.length > places.length && ` and ${instances.length - places.length} more`),
  ];
}

/** @param {{id: string, cue: string}} props */
function Why({ id, cue }) {
  const [instance, setInstance] = useState("");
  /** @type {Loaded<Explanation>} */
  const whole = useLoad(`/resources/${encodeURIComponent(id)}/explanation`, cue);
  return whenLoaded(whole, (explanation) => {
    const names = explanation.instances.map((one) => one.resource);
    const isOther = names.includes(instance) && instance !== explanation.scores_of;
    return h(
      "div",
      { id: "explanation" },
      explanation.lines.map((text) => h("p", null, h(Text, { text }))),
      names.length > 1 &&
        h(
          "label",
          { class: "inline" },
          "Show the scores of",
          h(
            "select",
            { value: isOther ? instance : explanation.scores_of, onChange: withText(setInstance) },
            [...new Set([explanation.scores_of, ...names])].sort().map((name) => h("option", { value: name }, name)),
          ),
        ),
      isOther ? h(OtherScores, { instance, cue }) : showScores(explanation),
    );
  });
}

/** @param {{instance: string, cue: string}} props */
function OtherScores({ instance, cue }) {
  return whenLoaded(useLoad(`/resources/${encodeURIComponent(instance)}/explanation`, cue), showScores);
}

/** @param {Explanation} explanation */
function showScores({ scores, scores_of: owner }) {
  const rows = scores.map(({ nodes, score, causes }) => [
    nodes.length > 3 ? `${nodes[0]} and ${nodes.length - 1} more` : nodes.join(", "),
    h("b", { class: score.startsWith("-") ? "score failed" : "score started" }, score),
    causes.map((cause) => h("div", null, cause)),
  ]);
  return h(Table, { columns: ["Node", `Score of ${owner}`, "From"], rows, none: "No node was considered." });
}

/** @param {{id: string, cue: string}} props */
function Details({ id, cue }) {
  /** @type {Loaded<ResourceDetail>} */
  const detail = useLoad(`/resources/${encodeURIComponent(id)}`, cue);
  return whenLoaded(detail, ({ configuration, constraints, fail_counts: counts }) => [
    h(Part, { title: "Failures" }, h(FailCounts, { counts })),
    h(
      Part,
      { title: "Configuration" },
      configuration ? h("pre", null, outline(configuration, "")) : h(Empty, null, "It has been removed."),
    ),
    h(
      Part,
      { title: "Constraints" },
      h(Table, { columns: ["Id", "Constraint"], rows: constraints.map((one) => [one.id, one.text]), none: "None names it." }),
    ),
  ]);
}

/** The words that the commands use for elements. One without a word shows only what is in it. @type {Record<string, string>} */
const WORDS = { instance_attributes: "params", meta_attributes: "meta", operations: "", storage: "" };

/** @param {Element} element @param {string} margin @returns {string} */
function outline({ kind, id, attributes = {}, values = {}, rule, children = [] }, margin) {
  const word = WORDS[kind] ?? kind;
  const { class: agentClass, provider, type, name: task, ...options } = attributes;
  const pairs = Object.entries({ ...options, ...values }).map(([name, value]) => `${name}=${value}`);
  const isSet = kind in WORDS;
  if (!word || (isSet && !pairs.length)) return children.map((child) => outline(child, margin)).join("");
  const agent = [agentClass, provider, type].filter(Boolean).join(":");
  const line = [word, !isSet && (task ?? id), agent, ...pairs, rule && `rule ${rule}`].filter(Boolean).join(" ");
  return `${margin}${line}\n${children.map((child) => outline(child, `${margin}  `)).join("")}`;
}
