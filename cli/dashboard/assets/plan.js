// @ts-check
// Draws a plan from left to right: each step stands after all that it waits for.
import { byId, count, element, shape } from "./dom.js";

/** @typedef {{id: number, task: string, resource?: string, node: string, reason?: string, after: number[], stage: number, state: string}} Step */
/** @typedef {{steps: Step[], x: number, y: number}} Box */

const WIDTH = 152, HEIGHT = 42, GAP_X = 32, GAP_Y = 10;
/** A stage with more steps than this shows those that are alike as one box. */
const MOST_BOXES = 5;
const URGENCY = ["failed", "running", "waiting", "done"];

/** @param {Step[]} steps */
export function drawPlan(steps) {
  const done = steps.filter((step) => step.state === "done").length;
  byId("progress").textContent = steps.length ? `${done} of ${count(steps.length, "step")} done` : "";
  if (!steps.length) {
    byId("plan").replaceChildren(element("p", "empty", "Nothing to do."));
    return;
  }
  const boxes = [...Map.groupBy(steps, (step) => step.stage)].flatMap(([stage, peers]) =>
    bundle(peers).map((members, row) => ({ steps: members, x: 1 + stage * (WIDTH + GAP_X), y: 1 + row * (HEIGHT + GAP_Y) })));
  const width = Math.max(...boxes.map((box) => box.x)) + WIDTH + 1;
  const height = Math.max(...boxes.map((box) => box.y)) + HEIGHT + 1;
  byId("plan").replaceChildren(shape("svg", { width, height, role: "img", "aria-label": "The plan" }, ...edges(boxes), ...boxes.map(drawBox)));
}

/** @param {Step[]} peers the steps of one stage @returns {Step[][]} */
function bundle(peers) {
  /** @type {((step: Step) => string)[]} */
  const likenesses = [(step) => String(step.id), (step) => `${step.task} ${step.resource}`, (step) => step.task];
  const groupings = likenesses.map((likeness) => [...Map.groupBy(peers, likeness).values()]);
  return groupings.find((groups) => groups.length <= MOST_BOXES) ?? groupings[groupings.length - 1];
}

/** @param {Box[]} boxes @returns {SVGElement[]} */
function edges(boxes) {
  const boxOf = new Map(boxes.flatMap((box) => box.steps.map((step) => [step.id, box])));
  return boxes.flatMap((to) => [...new Set(to.steps.flatMap((step) => step.after.map((id) => boxOf.get(id))))].flatMap((from) => {
    if (!from) return [];
    const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2];
    return shape("path", { d: `M${x1} ${y1}C${x1 + GAP_X / 2} ${y1} ${x2 - GAP_X / 2} ${y2} ${x2} ${y2}m-5 -3.5l5 3.5l-5 3.5` });
  }));
}

/** @param {Box} box @returns {SVGElement} */
function drawBox({ steps, x, y }) {
  const state = URGENCY.find((urgent) => steps.some((step) => step.state === urgent)) ?? "waiting";
  /** @param {(step: Step) => string} name @param {string} thing @returns {string} */
  const oneOrMany = (name, thing) => {
    const names = new Set(steps.map(name));
    return names.size === 1 ? name(steps[0]) : count(names.size, thing);
  };
  const node = oneOrMany((step) => step.node, "node");
  const what = `${steps[0].task} ${steps[0].resource ? oneOrMany((step) => step.resource ?? "", "resource") : node}`;
  const where = steps[0].resource ? `${node} · ${state}` : state;
  return shape("g", { class: state, transform: `translate(${x} ${y})` },
    shape("title", {}, `${what}, ${where}\n${steps[0].reason ?? ""}`),
    shape("rect", { width: WIDTH, height: HEIGHT, rx: 7 }),
    shape("text", { x: 10, y: 18 }, clip(what, 19)),
    shape("text", { x: 10, y: 33 }, clip(where, 23)));
}

/** @param {string} text @param {number} most @returns {string} */
function clip(text, most) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}
