// What is wrong, each with its next steps: a button, and beside it the command that does the same.
import { ActionButton, forgetFencesAction, nodeAction, propertyAction, quoted, resourceAction } from "./actions.js";
import { besideOverview, linkTo } from "./address.js";
import { Text } from "./parts.js";
import { h } from "./vendor/preact.js";

/** @import {Problem} from "api" */
/** @import {Action} from "./actions.js" */

/** @typedef {{action?: Action, link?: {label: string, href: string}}} Remedy */

/** A command in a sentence ends before a semicolon, a comma and a space, a bracket or a full stop. */
const COMMAND = /systole [^;()\n]*?(?=[;()\n]|[,.] |\.?$)/g;

/** @param {string} label @param {string} href @returns {Remedy} */
function visit(label, href) {
  return { link: { label, href } };
}

/** The commands that the page can stand in for. @type {[RegExp, (...parts: string[]) => Remedy][]} */
const REMEDIES = [
  [/^resource (\w+) ([^\s-]\S*)(?: (?:--node )?([^\s-]\S*))?$/, (verb, id, node) => ({ action: resourceAction(verb, id, node) })],
  [/^node (\w+) (\S+)$/, (verb, name) => ({ action: nodeAction(verb, name) })],
  [/^fence confirm (\S+)$/, (name) => ({ action: nodeAction("confirm", name) })],
  [/^fence node (\S+)$/, (name) => ({ action: nodeAction("fence", name) })],
  [/^fence history cleanup$/, () => ({ action: forgetFencesAction })],
  [/^property set ([\w-]+)=([\w.-]+)$/, (name, value) => ({ action: propertyAction(name, value) })],
  [/^explain (\S+)$/, (id) => visit("Why?", besideOverview("resources", id))],
  [/^logs(?: ([^\s-]\S*))?(?: --node (\S+))?/, (resource, node) => visit("Logs", linkTo("logs", "", { resource, node }))],
  [/^(?:doctor|fence check)$/, () => visit("Examine", linkTo("doctor"))],
  [/^simulate --fail-node (\S+)$/, (name) => visit("What if?", linkTo("what-if", "", { fail: name }))],
  [/^config history$/, () => visit("History", linkTo("history"))],
];

/** @param {string} command @returns {Remedy} */
function remedyOf(command) {
  const words = command.slice("systole ".length);
  const hasPlaceholder = /\b(NODE|ID|NAME|SCORE)\b/.test(words);
  for (const [pattern, remedy] of hasPlaceholder ? [] : REMEDIES) {
    const match = words.match(pattern);
    if (match) return remedy(...match.slice(1));
  }
  return {};
}

/**
 * Every problem has a next step, if only to look closer.
 * @param {Problem} problem
 * @param {boolean} examined
 * @returns {string[]}
 */
function commandsOf({ text, next = "", resource }, examined) {
  // The text of a resource's problem quotes its agent, which must not be able to put a button on the page.
  const advice = resource ? next : `${next}\n${text}`;
  const named = [...(advice.match(COMMAND) ?? [])].filter((command) => command !== "systole status");
  if (resource) named.push(`systole explain ${quoted(resource)}`);
  if (!named.length && !examined) named.push("systole doctor");
  return [...new Set(named)];
}

/** @param {{command: string}} props */
function NextStep({ command }) {
  const { action, link } = remedyOf(command);
  const copy = () => navigator.clipboard.writeText(command);
  return h(
    "div",
    { class: "next" },
    action && h(ActionButton, { action }),
    link && h("a", { class: "button", href: link.href }, link.label),
    !action && !link && h("button", { type: "button", onClick: copy }, "Copy"),
    h("code", null, command),
  );
}

/** @param {{problems: Problem[], examined?: boolean}} props examined is true on the doctor's own page */
export function Problems({ problems, examined = false }) {
  const items = problems.map((problem) => {
    const { severity, text, next } = problem;
    const isAdvice = next && /\w/.test(next.replace(COMMAND, ""));
    return h(
      "li",
      // A problem keeps its buttons, and their focus, while a count or a time in it changes.
      { key: text.replace(/\b\d+/g, ""), class: severity },
      h("p", null, h("span", { class: "unseen" }, `${severity}: `), h(Text, { text })),
      isAdvice && h("p", { class: "advice" }, `Next: ${next}`),
      commandsOf(problem, examined).map((command) => h(NextStep, { key: command, command })),
    );
  });
  return h("ul", { class: "problems" }, items);
}
