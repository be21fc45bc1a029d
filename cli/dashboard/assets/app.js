// @ts-check
// Follows the cluster and keeps the page current. The token is in the address's
// fragment, which a browser sends to nobody; each request carries it in a header.
import { byId, count, element } from "./dom.js";
import { drawMatrix } from "./matrix.js";
import { drawPlan } from "./plan.js";

/** @typedef {{severity: string, text: string, resource?: string}} Problem */
/** @typedef {{sequence: number, at: string, kind: string, text: string, cause?: string, failed?: boolean}} ClusterEvent */
/** @typedef {{cluster: string, quorate: boolean, elected: string, revision: number, activity: string[], problems: Problem[],
 *   nodes: import("./matrix.js").ClusterNode[], resources: import("./matrix.js").Resource[]}} Overview */
/** @typedef {{overview: Overview, plan: import("./plan.js").Step[], events: ClusterEvent[]}} State */
/** @typedef {{lines: string[], scores: {nodes: string[], score: string, causes: string[]}[]}} Explanation */

/** Milliseconds between two requests, and after one that failed. */
const PAUSE = 150, RETRY_PAUSE = 1000;

/** @type {State|undefined} */
let state;
let chosen = "";
/** What each part of the page was last drawn from. @type {Map<string, string>} */
const drawn = new Map();
const filter = /** @type {HTMLInputElement} */ (byId("filter"));

/** @template T @param {string} path @returns {Promise<T>} */
async function get(path) {
  const response = await fetch(path, { headers: { Authorization: `Bearer ${location.hash.slice(1)}` }, signal: AbortSignal.timeout(20000) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * Draws a part only if it has changed, so that focus and selected text survive.
 * @template T @param {string} part @param {T} data @param {(data: T) => void} draw
 */
function update(part, data, draw) {
  const key = JSON.stringify(data);
  if (drawn.get(part) === key) return;
  drawn.set(part, key);
  draw(data);
}

function redraw() {
  if (!state) return;
  const { overview, plan, events } = state;
  const { nodes, resources, elected } = overview;
  drawHeader(overview);
  update("problems", overview.problems, drawProblems);
  update("matrix", { nodes, resources, elected, filter: filter.value, chosen }, (data) => drawMatrix(data, data.filter, chosen, choose));
  update("plan", plan, drawPlan);
  update("timeline", events, drawTimeline);
}

/** @param {Overview} overview */
function drawHeader({ cluster, quorate, nodes, resources, problems, activity, revision }) {
  const errors = problems.filter((problem) => problem.severity === "error").length;
  let [tone, health] = ["healthy", "Healthy"];
  if (problems.length) [tone, health] = ["warning", count(problems.length, "warning")];
  if (activity.length) [tone, health] = ["pending", "Changing"];
  if (errors) [tone, health] = ["error", count(errors, "problem")];
  if (!quorate) [tone, health] = ["error", "No quorum"];
  const hosts = nodes.filter((node) => node.kind !== "guest");
  const up = hosts.filter((node) => !["offline", "unclean", "pending"].includes(node.state));
  const services = resources.filter((resource) => !resource.folded && resource.kind !== "group");
  const started = services.filter((resource) => resource.instances.some((instance) => !instance.failed));
  document.title = `${cluster}: ${health} · Systole`;
  byId("cluster").textContent = cluster;
  Object.assign(byId("health"), { className: `pill ${tone}`, textContent: health });
  byId("facts").textContent = `${up.length} of ${count(hosts.length, "node")} online · ${started.length} of ${count(services.length, "resource")} running · revision ${revision}`;
}

/** @param {Problem[]} problems */
function drawProblems(problems) {
  byId("problems").replaceChildren(...problems.map(({ severity, text, resource }) => {
    const item = element("li", severity, text);
    if (resource) item.append(Object.assign(element("button", "", "Why?"), { onclick: () => choose(resource) }));
    return item;
  }));
}

/** @param {ClusterEvent[]} events */
function drawTimeline(events) {
  if (!events.length) return byId("timeline").replaceChildren(element("li", "empty", "No events yet."));
  byId("timeline").replaceChildren(...events.toReversed().map((event) => {
    const at = new Date(event.at);
    const time = Object.assign(element("time", "", at.toLocaleTimeString("en-GB")), { title: event.at });
    const item = element("li", event.failed ? "failed" : event.kind, time, element("i", ""), element("span", "", event.text));
    if (event.cause) item.append(element("small", "", event.cause));
    return item;
  }));
}

/** @param {Explanation} explanation */
function drawExplanation({ lines, scores }) {
  const rows = scores.map(({ nodes, score, causes }) => element("tr", score.startsWith("-") ? "failed" : "started",
    Object.assign(element("td", "", nodes.length > 2 ? `${nodes[0]} and ${nodes.length - 1} more` : nodes.join(", ")), { title: nodes.join(", ") }),
    element("td", "", score),
    element("td", "", ...causes.map((cause) => element("div", "", cause)))));
  byId("explanation").replaceChildren(...lines.map((line) => element("p", "", line)), element("table", "", ...rows));
}

/** @param {string} id the resource to explain, or "" for none */
function choose(id) {
  chosen = id;
  byId("why").hidden = !id;
  byId("why-title").textContent = `Why is ${id} where it is?`;
  update("explanation", { lines: [], scores: [] }, drawExplanation);
  redraw();
  void explain();
}

async function explain() {
  const id = chosen;
  if (!id) return;
  /** @type {Explanation} */
  const explanation = await get(`api/explain?resource=${encodeURIComponent(id)}`).catch((error) => ({ lines: [error.message], scores: [] }));
  if (id === chosen) update("explanation", explanation, drawExplanation);
}

async function follow() {
  for (;;) {
    let pause = PAUSE;
    try {
      state = await get(state ? `api/state?after=${state.events.at(-1)?.sequence ?? 0}` : "api/state");
      redraw();
      await explain();
      byId("link").textContent = "live";
    } catch (error) {
      pause = RETRY_PAUSE;
      byId("link").textContent = `not live: ${/** @type {Error} */ (error).message}`;
    }
    document.body.classList.toggle("stale", pause === RETRY_PAUSE);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

filter.oninput = redraw;
byId("why-close").onclick = () => choose("");
void follow();
