// The plan, from left to right: each stage holds the steps that wait only for earlier stages.
import { Card, count, Empty } from "./parts.js";
import { h } from "./vendor/preact.js";

/** @import {State, Step} from "api" */

/** A stage with more steps than this shows those that are alike as one box. */
const MOST_BOXES = 5;
const MOST_ACTIVITIES = 8;
const URGENCY = ["failed", "running", "waiting", "done"];

/** @param {{state: State}} props */
export function Plan({ state }) {
  const { plan, steps, steps_done: done } = state;
  const stages = [...Map.groupBy(plan, (step) => step.stage)].sort(([a], [b]) => a - b);
  const tools = steps > 0 && h("span", { class: "faint" }, `${done} of ${count(steps, "step")} done`);
  return h(
    Card,
    { id: "plan", title: steps > 0 && done === steps ? "Last plan" : "Plan", tools },
    plan.length
      ? h(
          "ol",
          { class: "stages", tabIndex: 0, "aria-label": "Stages" },
          stages.map(([stage, peers]) => h("li", { key: stage }, groupAlike(peers).map(showBox))),
        )
      : h(Empty, null, state.quorate ? "Nothing to do." : "A node without quorum does not know the plan."),
  );
}

/** Shows what the cluster is doing, while an action waits for it. @param {{state: State}} props */
export function Progress({ state }) {
  const busy = state.activity.length > 0 && state.steps > 0;
  return [
    h("progress", { "aria-label": "Steps done", ...(busy ? { max: state.steps, value: state.steps_done } : {}) }),
    h(
      "ul",
      { class: "entries" },
      state.activity.slice(0, MOST_ACTIVITIES).map((text) => h("li", null, text)),
    ),
  ];
}

/** @param {Step[]} peers the steps of one stage @returns {Step[][]} */
function groupAlike(peers) {
  /** @type {((step: Step) => string)[]} */
  const likenesses = [(step) => String(step.id), (step) => `${step.task} ${step.resource}`, (step) => step.task];
  const groupings = likenesses.map((likeness) => [...Map.groupBy(peers, likeness).values()]);
  return groupings.find((groups) => groups.length <= MOST_BOXES) ?? groupings[groupings.length - 1];
}

/** @param {Step[]} steps */
function showBox(steps) {
  const [{ task, resource, reason }] = steps;
  const state = URGENCY.find((urgent) => steps.some((step) => step.state === urgent)) ?? "waiting";
  /** @param {(string | undefined)[]} names @param {string} thing */
  const oneOrMany = (names, thing) => (new Set(names).size === 1 ? names[0] : count(new Set(names).size, thing));
  const nodes = steps.map((step) => step.node);
  const resources = steps.map((step) => step.resource);
  const node = oneOrMany(nodes, "node");
  return h(
    "div",
    { class: `step ${state}`, title: reason },
    h("b", null, `${task} ${resource ? oneOrMany(resources, "resource") : node}`),
    h("small", null, resource ? `${node} · ${state}` : state),
  );
}
