// Small parts that all views use. Text only ever becomes text nodes, so a name or an agent's output cannot be markup.
import { besideOverview, setParameter } from "./address.js";
import { h } from "./vendor/preact.js";

/** @import {ComponentChildren} from "preact" */
/** @import {Change, Fence, FailCount} from "api" */
/** @import {Loaded} from "./client.js" */

/** The most changes of a forecast that are listed. */
const MOST_CHANGES = 200;

// Swedish writes dates and times as ISO 8601 does.
const dayFormat = new Intl.DateTimeFormat("sv-SE", { dateStyle: "short" });
const clockFormat = new Intl.DateTimeFormat("sv-SE", { timeStyle: "medium" });

/** @param {number} n @param {string} thing @returns {string} */
export function count(n, thing) {
  return `${n} ${thing}${n === 1 ? "" : "s"}`;
}

/** Makes the handler of a field's events. @param {(text: string) => void} take @returns {(event: Event) => void} */
export function withText(take) {
  return (event) => take(/** @type {HTMLInputElement} */ (event.currentTarget).value);
}

/** A list's filter, which the address holds. @param {{id?: string, filter: string, by: string}} props */
export function FilterField({ id, filter, by }) {
  return h("input", {
    id,
    type: "search",
    value: filter,
    placeholder: `Filter: ${by}`,
    "aria-label": `Filter by ${by}`,
    onInput: withText((text) => setParameter("filter", text)),
  });
}

/** @param {string | Date} at @returns {string} */
export function dayOf(at) {
  return dayFormat.format(new Date(at));
}

/** Shows a time in the browser's zone. @param {{at: string | Date, dated?: boolean}} props */
export function Time({ at, dated = true }) {
  const date = new Date(at);
  return h("time", { dateTime: date.toISOString() }, dated && `${dayOf(date)} `, clockFormat.format(date));
}

/** Shows a text of the server's, with the times in it in the browser's zone. @param {{text: string}} props */
export function Text({ text }) {
  return text.split(/(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)/).map((part, i) => {
    const isTime = i % 2 === 1 && !Number.isNaN(Date.parse(part));
    return isTime ? h(Time, { at: part, dated: dayOf(part) !== dayOf(new Date()) }) : part;
  });
}

/** @param {{state: string}} props */
export function Badge({ state }) {
  return h("span", { class: `badge ${state}` }, state);
}

/** @param {{id: string}} props */
export function ResourceLink({ id }) {
  return h("a", { href: besideOverview("resources", id.replace(/:\d+$/, "")) }, id);
}

/** @param {{name: string}} props */
export function NodeLink({ name }) {
  return h("a", { href: besideOverview("nodes", name) }, name);
}

/** @param {{id: string, title: string, tools?: ComponentChildren, children?: ComponentChildren}} props */
export function Card({ id, title, tools, children }) {
  return h(
    "section",
    { id, class: "card", "aria-labelledby": `${id}-title` },
    h("div", { class: "title" }, h("h2", { id: `${id}-title`, tabIndex: -1 }, title), tools),
    children,
  );
}

/** @param {{children?: ComponentChildren}} props */
export function Empty({ children }) {
  return h("p", { class: "empty" }, children);
}

/**
 * Shows what has been loaded, or that it has not.
 * @template T
 * @param {Loaded<T>} loaded
 * @param {(data: T) => ComponentChildren} show
 * @returns {ComponentChildren}
 */
export function whenLoaded({ data, error }, show) {
  return [
    error && h("p", { class: "notice error", role: "alert" }, h(Text, { text: error })),
    data === undefined ? !error && h("p", { class: "empty loading" }, "Loading…") : show(data),
  ];
}

/** At a phone's width each row becomes a block. @param {{columns: string[], rows: ComponentChildren[][], none: string}} props */
export function Table({ columns, rows, none }) {
  if (!rows.length) return h(Empty, null, none);
  return h(
    "table",
    { class: columns.length > 3 ? "wide" : "" },
    h("thead", null, h("tr", null, ...columns.map((column) => h("th", { scope: "col" }, column)))),
    h(
      "tbody",
      null,
      rows.map((cells) => h("tr", null, ...cells.map((cell, i) => h("td", { "data-column": columns[i] }, cell)))),
    ),
  );
}

/** @param {{diff: string}} props */
export function Diff({ diff }) {
  if (!diff) return h(Empty, null, "No difference in the configuration.");
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed", "@": "faint" };
  const lines = diff.trimEnd().split("\n").slice(2);
  return h("pre", { class: "diff" }, ...lines.map((line) => h("span", { class: kinds[line[0]] }, `${line}\n`)));
}

/** Shows what would stop, start and move. @param {{changes: Change[]}} props */
export function Changes({ changes }) {
  const rows = changes.slice(0, MOST_CHANGES).map(({ verb, resource, from, to, blocked, reason }) => {
    const where = from && to && from !== to ? `${from} → ${to}` : (to ?? from);
    const gains = verb === "Start" || verb === "Promote";
    const tone = blocked ? "failed" : gains ? "started" : "pending";
    const word = `${blocked ? "cannot " : ""}${verb.toLowerCase()}`;
    return [h("span", { class: `badge ${tone}` }, word), h("b", null, resource ?? from), resource && where, reason];
  });
  return h(
    "div",
    { class: "changes" },
    h(Table, { columns: ["Would", "What", "Where", "Because"], rows, none: "Nothing would stop, start or move." }),
    changes.length > MOST_CHANGES && h(Empty, null, `And ${changes.length - MOST_CHANGES} more.`),
  );
}

/** @param {{counts: FailCount[]}} props */
export function FailCounts({ counts }) {
  const INFINITY = 1000000;
  /** @param {number} score */
  const spell = (score) => (score >= INFINITY ? "INFINITY" : String(score));
  const rows = counts.map((f) => [
    h(ResourceLink, { id: f.resource }),
    h(NodeLink, { name: f.node }),
    f.threshold > 0 && f.threshold < INFINITY ? `${spell(f.count)} of ${f.threshold} allowed` : spell(f.count),
    h(Time, { at: f.last }),
  ]);
  return h(Table, { columns: ["Resource", "Node", "Failures", "Last"], rows, none: "Nothing has failed." });
}

/** @param {{fences: Fence[]}} props */
export function Fences({ fences }) {
  if (!fences.length) return h(Empty, null, "No fencing is on record.");
  const items = fences
    .toReversed()
    .map((fence) =>
      h(
        "li",
        null,
        h(Badge, { state: fence.state }),
        ` ${fence.action} of `,
        h("b", null, fence.target),
        " ",
        h(Time, { at: fence.began }),
        h("small", null, fence.error ?? fence.reason),
      ),
    );
  return h("ul", { class: "entries" }, items);
}
