// Requests to the API.
import { token } from "./address.js";
import { createStore, untilReleased } from "./store.js";
import { useEffect, useRef, useState } from "./vendor/hooks.js";

/** @import {Failure, Session} from "api" */

/** Who is logged in, once that is known. */
export const session = createStore(/** @type {Session | undefined} */ (undefined));
/** Why the last token was refused. */
export const refusal = createStore("");

/** The least time between two loads of the same thing, in milliseconds. */
const RELOAD_PAUSE = 1000;

/** A reply that is no success. */
export class ApiError extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @typedef {{method?: string, body?: object, signal?: AbortSignal}} RequestOptions */

/**
 * @param {string} path
 * @param {RequestOptions} [options]
 * @returns {Promise<Response>}
 */
export async function send(path, { method, body, signal } = {}) {
  const sent = token.get();
  const response = await fetch(`api/v1${path}`, {
    method,
    signal,
    body: body && JSON.stringify(body),
    headers: { Authorization: `Bearer ${encodeURIComponent(sent)}`, "Content-Type": "application/json" },
  });
  if (response.ok) return response;
  /** @type {Pick<Failure, "detail">} */
  const { detail } = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (response.status === 401 && sent === token.get()) {
    refusal.set(detail);
    token.set("");
  }
  throw new ApiError(response.status, detail);
}

/**
 * @template T
 * @param {string} path
 * @param {RequestOptions} [options]
 * @returns {Promise<T>}
 */
export async function request(path, options) {
  return (await send(path, options)).json();
}

/** @param {unknown} error @returns {string} */
export function messageOf(error) {
  return error instanceof ApiError ? error.message : "The server cannot be reached.";
}

/** @param {number} milliseconds @returns {Promise<void>} */
export function sleep(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * @template T
 * @typedef {{data?: T, error?: string}} Loaded
 */

/**
 * Loads something, and loads it again whenever `cue` has changed. The last result stays meanwhile.
 * @template T
 * @param {string} path
 * @param {unknown} cue
 * @param {Omit<RequestOptions, "signal">} [options]
 * @returns {Loaded<T>}
 */
export function useLoad(path, cue, options) {
  const key = JSON.stringify([path, options]);
  const [loaded, setLoaded] = useState(/** @type {Loaded<T> & {key?: string}} */ ({}));
  const latestCue = useRef(cue);
  latestCue.current = cue;
  useEffect(() => {
    const abort = new AbortController();
    const { signal } = abort;
    const keepLoading = async () => {
      while (!signal.aborted) {
        const loadedFor = latestCue.current;
        /** @type {Loaded<T>} */
        const result = await request(path, { ...options, signal }).then(
          (data) => ({ data: /** @type {T} */ (data) }),
          (error) => ({ error: messageOf(error) }),
        );
        await untilReleased();
        if (signal.aborted) return;
        setLoaded((last) => ({ key, data: last.key === key ? last.data : undefined, ...result }));
        await sleep(RELOAD_PAUSE);
        while (!signal.aborted && latestCue.current === loadedFor) await sleep(RELOAD_PAUSE / 10);
      }
    };
    void keepLoading();
    return () => abort.abort();
  }, [key]);
  return loaded.key === key ? loaded : {};
}

/**
 * Returns a number that grows at an interval, as a cue for {@link useLoad}.
 * @param {number} milliseconds
 * @returns {number}
 */
export function useTicks(milliseconds) {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((last) => last + 1), milliseconds);
    return () => clearInterval(timer);
  }, [milliseconds]);
  return ticks;
}
