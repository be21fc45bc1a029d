// The latest events, and the latest fencings, which no number of events pushes out.
import { setParameter } from "./address.js";
import { events, isNotable } from "./feed.js";
import { Card, dayOf, Empty, Fences, Text, Time } from "./parts.js";
import { useStore } from "./store.js";
import { useMemo } from "./vendor/hooks.js";
import { h } from "./vendor/preact.js";

/** @import {Event, Fence} from "api" */

const MOST_FENCES = 3;

/** @param {{fences: Fence[]}} props */
export function RecentFences({ fences }) {
  if (!fences.length) return null;
  return h(Card, { id: "fencing", title: "Fencing" }, h(Fences, { fences: fences.slice(-MOST_FENCES) }));
}

/** @param {{onlyNotable: boolean}} props */
export function Timeline({ onlyNotable }) {
  const all = useStore(events);
  const shown = all.filter((event) => !onlyNotable || isNotable(event)).reverse();
  const onChange = () => setParameter("events", onlyNotable ? "" : "notable");
  const tools = h(
    "label",
    { class: "inline" },
    h("input", { type: "checkbox", checked: onlyNotable, onChange }),
    "Failures and nodes only",
  );
  const days = [...Map.groupBy(shown, (event) => dayOf(event.at))].map(([day, ofDay]) =>
    h(
      "div",
      { key: day },
      h("h3", null, day),
      h(
        "ol",
        null,
        ofDay.map((event) => h(Entry, { key: event.sequence, event })),
      ),
    ),
  );
  return h(
    Card,
    { id: "timeline", title: "Timeline", tools },
    h("div", { class: "scroll", role: "group", "aria-label": "Events, newest first", tabIndex: 0 }, days),
    !shown.length && h(Empty, null, "No events yet."),
  );
}

/** @param {{event: Event}} props */
function Entry({ event }) {
  return useMemo(
    () =>
      h(
        "li",
        { class: event.failed ? "failed" : `about-${event.kind}` },
        h(Time, { at: event.at, dated: false }),
        h("i", null),
        h("span", null, event.text),
        [event.cause, event.act].map((text) => text && h("small", null, h(Text, { text }))),
      ),
    [event],
  );
}
