// Follows the cluster's stream, and knows how old the page's data is.
import { token } from "./address.js";
import { messageOf, request, send, session, sleep } from "./client.js";
import { createStore, untilReleased } from "./store.js";

/** @import {Event, Message, State} from "api" */

/** Data that is older than this, in milliseconds, is stale. A live stream's is less than a second old. */
const STALE_AFTER = 2250;
/** A stream that is silent for this long is opened again. */
const SILENCE = 5000;
const RETRY_PAUSE = 1000;
/** The most routine events, and the most notable ones, that the timeline keeps. */
const MOST_EVENTS = 200;

export const cluster = createStore(/** @type {State | undefined} */ (undefined));
export const events = createStore(/** @type {Event[]} */ ([]));

/** @typedef {{seconds: number, readAt: Date, error: string}} Staleness */

/** It is undefined while the page is live. */
export const staleness = createStore(/** @type {Staleness | undefined} */ (undefined));

/** When the cluster was last read, by this computer's clock, which unlike the page's own goes on during sleep. */
let readAt = Date.now();
let error = "";

function judgeAge() {
  const age = Date.now() - readAt;
  const [last, seconds] = [staleness.get(), Math.round(age / 1000)];
  if (age < STALE_AFTER && !error) staleness.set(undefined);
  else if (last?.seconds !== seconds || last.error !== error) staleness.set({ seconds, readAt: new Date(readAt), error });
}
setInterval(judgeAge, 100);

/** @param {Event} event @returns {boolean} */
export function isNotable(event) {
  return Boolean(event.failed) || event.kind === "fence" || event.kind === "node";
}

/** @param {Event[]} news */
function addEvents(news) {
  const all = [...new Map([...events.get(), ...news].map((event) => [event.sequence, event])).values()];
  const kept = [true, false].flatMap((notable) => all.filter((event) => isNotable(event) === notable).slice(-MOST_EVENTS));
  events.set(kept.sort((a, b) => a.sequence - b.sequence));
}

/** A resource that has not changed stays the same object, and so is not drawn again. @param {State} state */
function mergeState(state) {
  const changed = new Map(state.resources.map((resource) => [resource.id, resource]));
  const known = state.complete ? state.resources : (cluster.get()?.resources ?? []);
  cluster.set({ ...state, resources: known.map((resource) => changed.get(resource.id) ?? resource) });
}

/** @param {Message} message */
async function receive(message) {
  if (message.age_ms >= 0) readAt = Date.now() - message.age_ms;
  error = message.error ?? "";
  await untilReleased();
  if (message.state) mergeState(message.state);
  if (message.events) addEvents(message.events);
  judgeAge();
}

/** Reads the stream until it ends. EventSource cannot send a token, so fetch does it. @param {AbortController} abort */
async function readStream(abort) {
  let silence = setTimeout(() => abort.abort(), SILENCE);
  const { signal } = abort;
  const [who, response] = await Promise.all([request("/session", { signal }), send("/stream", { signal })]);
  session.set(who);
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    clearTimeout(silence);
    silence = setTimeout(() => abort.abort(), SILENCE);
    const messages = (unread + chunk.value).split("\n\n");
    unread = messages.pop() ?? "";
    for (const message of messages) await receive(JSON.parse(message.slice("data: ".length)));
  }
}

let following = new AbortController();

/** Follows the cluster for as long as the token stays the same. */
async function follow() {
  const own = token.get();
  following.abort();
  session.set(undefined);
  cluster.set(undefined);
  events.set([]);
  [readAt, error] = [Date.now(), ""];
  while (own && token.get() === own) {
    const abort = new AbortController();
    following = abort;
    const cause = await readStream(abort).then(() => "The server ended the connection.", messageOf);
    abort.abort();
    if (token.get() === own) error = cause;
    await sleep(RETRY_PAUSE);
  }
}
token.listeners.add(follow);
void follow();
