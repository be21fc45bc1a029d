// The dialog of an action: first what it would do, then its progress, then its result.
import { openAction, quoted } from "./actions.js";
import { queryOf } from "./address.js";
import { ApiError, request, useLoad } from "./client.js";
import { cluster } from "./feed.js";
import { Changes, Diff, Text, whenLoaded, withText } from "./parts.js";
import { Progress } from "./plan.js";
import { useStore } from "./store.js";
import { useLayoutEffect, useRef, useState } from "./vendor/hooks.js";
import { h } from "./vendor/preact.js";

/** @import {Problem, Result, State} from "api" */
/** @import {Action} from "./actions.js" */

/** @typedef {{phase: "asking" | "running" | "done" | "failed", text?: string}} Course */

const UNKNOWN_FATE = "The connection was lost, so the change may or may not have been made.";
const OVERTAKEN = "The configuration has changed meanwhile, so nothing was done. Below is what would happen now.";

export function ActionDialog() {
  const action = useStore(openAction);
  const state = useStore(cluster);
  return action && state ? h(Dialog, { key: action.path, action, state }) : null;
}

/** @param {{action: Action, state: State}} props */
function Dialog({ action, state }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const [course, setCourse] = useState(/** @type {Course} */ ({ phase: "asking" }));
  useLayoutEffect(() => dialog.current?.showModal(), []);
  // The browser's own "close" event comes a frame late, and would end a dialog that was asked for meanwhile.
  const close = () => {
    if (!dialog.current) return;
    dialog.current.close();
    openAction.set(undefined);
    // The button that opened the dialog may have gone with the problem that it mended.
    if (!document.activeElement?.closest("main")) document.querySelector("main")?.focus();
  };
  return h(
    "dialog",
    { ref: dialog, "aria-labelledby": "dialog-title", "data-phase": course.phase, onCancel: close, onClose: close },
    h("h2", { id: "dialog-title" }, action.title),
    course.phase === "asking"
      ? h(Question, { action, state, notice: course.text, setCourse, close })
      : h(Answer, { course, state, close }),
  );
}

/** @param {Action} action @param {string} node @returns {string} */
function commandOf({ command, choice }, node) {
  return [command, node && choice?.flag, node && quoted(node)].filter(Boolean).join(" ");
}

/**
 * Makes the change, unless the configuration is no longer the one that the preview was worked out from.
 * @param {Action} action
 * @param {object | undefined} body
 * @param {{revision?: string, reason: string}} options
 * @returns {Promise<Course>}
 */
async function carryOut({ path, method = "POST" }, body, options) {
  try {
    /** @type {Result} */
    const result = await request(path + queryOf({ ...options, wait: "10m" }), { method, body });
    return { phase: "done", text: [result.message, ...result.warnings].join("\n") };
  } catch (error) {
    if (!(error instanceof ApiError)) return { phase: "failed", text: UNKNOWN_FATE };
    return error.status === 409 ? { phase: "asking", text: OVERTAKEN } : { phase: "failed", text: error.message };
  }
}

/** @param {{action: Action, state: State, notice?: string, setCourse: (course: Course) => void, close: () => void}} props */
function Question({ action, state, notice, setCourse, close }) {
  const { choice, danger, method = "POST" } = action;
  const nodes = state.nodes.filter((node) => node.kind !== "witness").map((node) => node.name);
  const [node, setNode] = useState(action.node ?? (choice && !choice.any ? nodes[0] : ""));
  const [reason, setReason] = useState("");
  const [typed, setTyped] = useState("");
  const body = node ? { node } : action.body;
  /** @type {import("./client.js").Loaded<Result>} */
  const preview = useLoad(`${action.path}?dry_run=true`, state, { method, body });
  const ready = preview.data && !preview.error && (!danger || typed.trim() === danger.name);

  /** @param {Event} event */
  const onSubmit = async (event) => {
    event.preventDefault();
    if (!ready) return;
    setCourse({ phase: "running" });
    // A fencing does not depend on the configuration, and must not wait for it to be still.
    setCourse(await carryOut(action, body, { reason, revision: danger ? undefined : String(preview.data?.revision) }));
  };
  return h(
    "form",
    { onSubmit },
    notice && h("p", { class: "notice warning", role: "alert" }, notice),
    danger && h("p", { class: "notice error" }, danger.warning),
    choice &&
      h(
        "label",
        null,
        choice.label,
        h(
          "select",
          { name: "node", value: node, onChange: withText(setNode) },
          choice.any && h("option", { value: "" }, choice.any),
          nodes.map((name) => h("option", { value: name }, name)),
        ),
      ),
    h(
      "div",
      { class: "preview", role: "group", "aria-label": "What would happen", tabIndex: 0 },
      whenLoaded(preview, showPreview),
    ),
    h("code", { class: "command" }, commandOf(action, node)),
    danger && h(Field, { name: "confirmation", label: `Type ${danger.name} to go on`, value: typed, set: setTyped }),
    h(Field, { name: "reason", label: "Reason, for the audit trail", value: reason, set: setReason }),
    h(
      "div",
      { class: "buttons end" },
      h("button", { type: "button", onClick: close }, "Cancel"),
      h("button", { type: "submit", class: danger ? "primary danger" : "primary", disabled: !ready }, action.label),
    ),
  );
}

/** @param {{name: string, label: string, value: string, set: (value: string) => void}} props */
function Field({ name, label, value, set }) {
  const onInput = withText(set);
  return h(
    "label",
    null,
    label,
    h("input", { name, value, onInput, maxLength: 160, autocomplete: "off", autocapitalize: "off" }),
  );
}

/** @param {Result} result */
function showPreview({ preview, warnings }) {
  return [
    warnings.map((warning) => h("p", { class: "notice warning" }, warning)),
    h(Changes, { changes: preview?.changes ?? [] }),
    h(Leftovers, { heading: "That would leave", problems: preview?.problems ?? [] }),
    preview?.diff &&
      h("details", null, h("summary", null, "The difference in the configuration"), h(Diff, { diff: preview.diff })),
  ];
}

/** @param {{heading: string, problems: Problem[]}} props */
export function Leftovers({ heading, problems }) {
  if (!problems.length) return null;
  return [h("h3", null, heading), problems.map(({ text }) => h("p", { class: "notice error" }, h(Text, { text })))];
}

/** @param {{course: Course, state: State, close: () => void}} props */
function Answer({ course, state, close }) {
  const button = useRef(/** @type {HTMLButtonElement | null} */ (null));
  useLayoutEffect(() => button.current?.focus(), []);
  const tone = { asking: "", running: "pending", done: "done", failed: "error" }[course.phase];
  const errors = state.problems.filter((problem) => problem.severity === "error");
  return [
    h(
      "p",
      { class: `notice ${tone}`, role: "status" },
      h(Text, { text: course.text ?? "Under way. It goes on if you close this." }),
    ),
    h(
      "div",
      { class: "preview", role: "group", "aria-label": "Progress", tabIndex: 0 },
      course.phase === "running" ? h(Progress, { state }) : h(Leftovers, { heading: "What is wrong now", problems: errors }),
    ),
    h("div", { class: "buttons end" }, h("button", { ref: button, type: "button", onClick: close }, "Close")),
  ];
}
