// The top of every view: how the cluster is, how fresh that knowledge is, and where to go.
import { linkTo, place, token } from "./address.js";
import { refusal, session } from "./client.js";
import { staleness } from "./feed.js";
import { count, Time } from "./parts.js";
import { useStore } from "./store.js";
import { useLayoutEffect } from "./vendor/hooks.js";
import { h } from "./vendor/preact.js";

/** @import {Console, State} from "api" */
/** @import {Staleness} from "./feed.js" */

const VIEWS = {
  "": "Overview",
  nodes: "Nodes",
  logs: "Logs",
  history: "History",
  audit: "Audit",
  doctor: "Doctor",
  "what-if": "What if",
};

/** @param {State | undefined} state @param {boolean} stale @returns {[tone: string, text: string]} */
function healthOf(state, stale) {
  if (stale) return ["unknown", "Stale"];
  if (!state) return ["unknown", "Connecting"];
  const errors = state.problems.filter((problem) => problem.severity === "error").length;
  if (!state.quorate) return ["error", "No quorum"];
  if (errors) return ["error", count(errors, "problem")];
  if (state.activity.length) return ["pending", "Changing"];
  if (state.problems.length) return ["warning", count(state.problems.length, "warning")];
  return ["healthy", "Healthy"];
}

/** @param {{state?: State}} props */
export function Header({ state }) {
  const [stale, who, { view, name }] = [useStore(staleness), useStore(session), useStore(place)];
  const [tone, health] = healthOf(state, Boolean(stale));
  const title = `${health} · ${state ? `${state.cluster} · ` : ""}Systole`;
  useLayoutEffect(() => {
    document.title = title;
    document.body.classList.toggle("stale", Boolean(stale));
  }, [title, Boolean(stale)]);
  const current = name && (view === "resources" || view === "nodes") ? "" : view;
  const logOut = () => {
    refusal.set("");
    token.set("");
  };
  return h(
    "header",
    null,
    h(
      "div",
      { class: "bar" },
      h("img", { src: "pulse.svg", alt: "", width: 28, height: 28 }),
      h("h1", null, state?.cluster ?? "Systole"),
      h("span", { id: "health", class: `badge ${tone}`, role: "status" }, health),
      state && h("span", { id: "facts", class: "faint" }, factsOf(state)),
      h("span", { id: "link", class: stale ? "failed" : "online" }, stale ? "not live" : who && `live from ${who.node}`),
    ),
    h(
      "nav",
      { "aria-label": "Views" },
      Object.entries(VIEWS).map(([key, label]) =>
        h("a", { href: linkTo(key), "aria-current": key === current && "page" }, label),
      ),
      who && h("span", { id: "who", class: "faint" }, `${who.token.name} (${who.token.role})`),
      h("button", { type: "button", onClick: logOut }, "Log out"),
    ),
    stale && h(StaleNotice, { stale, state, node: who?.node }),
  );
}

/** @param {State} state @returns {string} */
function factsOf({ tally, revision, quorate }) {
  if (!quorate) return `This node knows only its own part · revision ${revision}`;
  const nodes = `${tally.online} of ${count(tally.nodes, "node")} online`;
  return `${nodes} · ${tally.running} of ${count(tally.services, "resource")} running · revision ${revision}`;
}

/** @param {{stale: Staleness, state?: State, node?: string}} props */
function StaleNotice({ stale, state, node = "the server" }) {
  const age = stale.seconds < 120 ? `${stale.seconds} s` : `${Math.round(stale.seconds / 60)} min`;
  return h(
    "div",
    { id: "stale" },
    h("b", { role: "alert" }, stale.error || `No news from ${node}.`),
    state && h("span", null, ` What you see is ${age} old, from `, h(Time, { at: stale.readAt }), ". "),
    state && h(Elsewhere, { state, node }),
  );
}

/**
 * Opened by this node's host name, the page reaches the others by theirs, which is what a certificate names.
 * @param {Console} other
 * @param {string} node
 * @returns {string}
 */
function addressOf(other, node) {
  const [label, ...domain] = location.hostname.split(".");
  const url = new URL(other.url);
  if (label === node.toLowerCase()) url.hostname = [other.node, ...domain].join(".");
  return url.origin;
}

/** Links to the same view on the other controllers, with the token. @param {{state: State, node: string}} props */
export function Elsewhere({ state, node }) {
  const { view, name, parameters } = useStore(place);
  const others = state.consoles.filter((other) => other.node !== node);
  if (!others.length) return null;
  const fragment = `#${token.get()}${linkTo(view, name, parameters).slice(1)}`;
  const links = others.map((other) => h("a", { class: "button", href: `${addressOf(other, node)}/${fragment}` }, other.node));
  return h("span", { class: "elsewhere" }, "Go on at ", links);
}
