// The history of the configuration, the audit trail, and the doctor.
import { ActionButton, rollbackAction } from "./actions.js";
import { linkTo, setParameter } from "./address.js";
import { useLoad, useTicks } from "./client.js";
import { Badge, Card, Diff, Table, Time, whenLoaded } from "./parts.js";
import { Problems } from "./problems.js";
import { useLayoutEffect, useState } from "./vendor/hooks.js";
import { h } from "./vendor/preact.js";

/** @import {Act, Check, Difference, Revision, State} from "api" */
/** @import {Loaded} from "./client.js" */

/** Milliseconds between two readings of the audit trail, since not every act changes the state. */
const AUDIT_INTERVAL = 3000;

/** @param {{state: State, chosen: number}} props */
export function History({ state, chosen }) {
  /** @type {Loaded<Revision[]>} */
  const revisions = useLoad("/revisions", state.revision);
  const list = whenLoaded(revisions, (all) =>
    h(
      "ol",
      { class: "revisions" },
      all
        .toReversed()
        .map(({ revision, at, user, node, note }) =>
          h(
            "li",
            { key: revision },
            h(
              "a",
              { href: linkTo("history", String(revision)), "aria-current": revision === chosen },
              h("b", null, `${revision} `),
              note || "no note",
              h("small", null, h(Time, { at }), ` · ${user} on ${node}`),
            ),
          ),
        ),
    ),
  );
  const kept = revisions.data?.map(({ revision }) => revision) ?? [];
  const previous = kept[kept.indexOf(chosen) - 1];
  return h(
    "div",
    { class: "split" },
    chosen > 0 && revisions.data && h(RevisionDiff, { revision: chosen, previous, current: state.revision }),
    h(Card, { id: "history", title: "History of the configuration" }, list),
  );
}

/** @param {{revision: number, previous?: number, current: number}} props previous is the kept revision before it */
function RevisionDiff({ revision, previous, current }) {
  useLayoutEffect(() => document.getElementById("revision-title")?.focus(), [revision]);
  /** @type {Loaded<Difference>} */
  const difference = useLoad(`/revisions/${revision}/diff?from=${previous ?? revision}`, revision);
  const tools = [previous, revision].map(
    (target) => target && target !== current && h(ActionButton, { action: rollbackAction(target) }),
  );
  return h(
    Card,
    {
      id: "revision",
      title: previous ? `From revision ${previous} to ${revision}` : `Revision ${revision}, the oldest kept`,
      tools,
    },
    h(
      "div",
      { class: "body" },
      whenLoaded(difference, ({ diff }) => h(Diff, { diff })),
    ),
  );
}

/** @param {{routine: boolean}} props */
export function Audit({ routine }) {
  /** @type {Loaded<Act[]>} */
  const acts = useLoad(`/audit?last=500&routine=${routine}`, useTicks(AUDIT_INTERVAL));
  const onChange = () => setParameter("routine", routine ? "" : "true");
  const tools = h(
    "label",
    { class: "inline" },
    h("input", { type: "checkbox", checked: routine, onChange }),
    "With agents and scripts",
  );
  const table = whenLoaded(acts, (all) => {
    const rows = all
      .toReversed()
      .map(({ at, who, what, reason, node, program, address, revision }) => [
        h(Time, { at }),
        h("b", null, who),
        [what, revision && [" (", h("a", { href: linkTo("history", String(revision)) }, `revision ${revision}`), ")"]],
        reason,
        [node, program, address].filter(Boolean).join(" · "),
      ]);
    return h(Table, { columns: ["When", "Who", "What", "Reason", "Through"], rows, none: "Nothing has been changed yet." });
  });
  return h(Card, { id: "audit", title: "Audit trail", tools }, table);
}

/** It asks every fence device, so it runs only when it is opened or asked to. */
export function Doctor() {
  const [round, setRound] = useState(0);
  const tools = [
    h("code", null, "systole doctor"),
    h("button", { type: "button", onClick: () => setRound(round + 1) }, "Examine again"),
  ];
  return h(Card, { id: "doctor", title: "Doctor", tools }, h(Examination, { key: round }));
}

function Examination() {
  /** @type {Loaded<Check[]>} */
  const checks = useLoad("/doctor", null);
  return whenLoaded(checks, (all) =>
    all.map(({ name, summary, problems }) => {
      const verdict = problems.some((problem) => problem.severity === "error") ? "error" : problems.length ? "warning" : "ok";
      return h(
        "div",
        { class: "check" },
        h("h3", null, h(Badge, { state: verdict }), ` ${name}`),
        problems.length ? h(Problems, { problems, examined: true }) : h("p", { class: "faint" }, summary),
      );
    }),
  );
}
