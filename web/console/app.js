// Chooses the view that the address names.
import { place, token } from "./address.js";
import { refusal, session } from "./client.js";
import { ActionDialog } from "./dialog.js";
import { cluster } from "./feed.js";
import { Elsewhere, Header } from "./header.js";
import { LogPage } from "./logs.js";
import { Matrix } from "./matrix.js";
import { NodeList, NodePanel, WhatIf } from "./nodes.js";
import { Card, Empty } from "./parts.js";
import { Plan } from "./plan.js";
import { Problems } from "./problems.js";
import { Audit, Doctor, History } from "./records.js";
import { ResourcePanel } from "./resource.js";
import { useStore } from "./store.js";
import { RecentFences, Timeline } from "./timeline.js";
import { useLayoutEffect } from "./vendor/hooks.js";
import { h, render } from "./vendor/preact.js";

/** @import {State} from "api" */
/** @import {Place} from "./address.js" */

/**
 * What changes often is beside the matrix and never above it, so that its rows stay where they are.
 * @param {{state: State} & Place} props
 */
function Overview({ state, view, name, parameters }) {
  const node = useStore(session)?.node ?? "";
  const panel = name && (view === "nodes" ? h(NodePanel, { name, state }) : h(ResourcePanel, { id: name, state }));
  return h(
    "div",
    { class: panel ? "overview with-panel" : "overview" },
    h(
      "div",
      { class: "alerts" },
      panel,
      h(
        Card,
        { id: "problems", title: "Problems", tools: !state.quorate && h(Elsewhere, { state, node }) },
        state.problems.length ? h(Problems, { problems: state.problems }) : h(Empty, null, "None."),
      ),
    ),
    h(
      "div",
      { class: "work" },
      h(Matrix, { state, filter: parameters.filter ?? "", chosen: view === "resources" ? name : "" }),
      h(Plan, { state }),
    ),
    h(
      "div",
      { class: "past" },
      h(RecentFences, { fences: state.fences }),
      h(Timeline, { onlyNotable: parameters.events === "notable" }),
    ),
  );
}

/** @param {{state: State}} props */
function View({ state }) {
  const at = useStore(place);
  const { filter = "", resource, node, routine, fail = "" } = at.parameters;
  if (at.view === "nodes" && !at.name) return h(NodeList, { state, filter });
  switch (at.view) {
    case "logs":
      return h(LogPage, { state, resource, node });
    case "history":
      return h(History, { state, chosen: Number(at.name) });
    case "audit":
      return h(Audit, { routine: routine === "true" });
    case "doctor":
      return h(Doctor, null);
    case "what-if":
      return h(WhatIf, { state, fail });
  }
  return h(Overview, { state, ...at });
}

function Login() {
  const cause = useStore(refusal);
  useLayoutEffect(() => {
    document.title = "Log in · Systole";
    document.body.classList.remove("stale");
    document.getElementById("token")?.focus();
  }, []);
  /** @param {Event} event */
  const onSubmit = (event) => {
    event.preventDefault();
    token.set(String(new FormData(/** @type {HTMLFormElement} */ (event.currentTarget)).get("token")).trim());
  };
  return h(
    "main",
    { class: "login" },
    h(
      "form",
      { class: "card body", onSubmit },
      h("div", { class: "bar" }, h("img", { src: "pulse.svg", alt: "", width: 28, height: 28 }), h("h1", null, "Systole")),
      cause && h("p", { class: "notice error", role: "alert" }, cause),
      h(
        "label",
        null,
        "Token",
        h("input", { id: "token", name: "token", type: "password", required: true, autocomplete: "current-password" }),
      ),
      h("p", { class: "faint" }, "To get one, run on a node: ", h("code", null, "systole token create NAME --role operator")),
      h("button", { type: "submit", class: "primary" }, "Log in"),
    ),
  );
}

function App() {
  const [hasToken, state] = [Boolean(useStore(token)), useStore(cluster)];
  if (!hasToken) return h(Login, null);
  return [
    h(Header, { state }),
    h("main", { tabIndex: -1 }, state ? h(View, { state }) : h(Empty, null, "Reading the cluster…")),
    h(ActionDialog, null),
  ];
}

render(h(App, null), /** @type {HTMLElement} */ (document.getElementById("app")));
