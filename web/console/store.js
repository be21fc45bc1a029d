// Values that several parts of the page follow.
import { useLayoutEffect, useState } from "./vendor/hooks.js";

/**
 * @template T
 * @typedef {{get: () => T, set: (value: T) => void, listeners: Set<() => void>}} Store
 */

/**
 * @template T
 * @param {T} value
 * @returns {Store<T>}
 */
export function createStore(value) {
  /** @type {Set<() => void>} */
  const listeners = new Set();
  /** @param {T} next */
  const set = (next) => {
    if (next === value) return;
    value = next;
    for (const listener of listeners) listener();
  };
  return { get: () => value, set, listeners };
}

/**
 * Returns a store's value, and draws the component again when that changes.
 * @template T
 * @param {Store<T>} store
 * @returns {T}
 */
export function useStore(store) {
  const [, setSeen] = useState(store.get);
  useLayoutEffect(() => {
    const listener = () => setSeen(store.get);
    listener();
    store.listeners.add(listener);
    return () => store.listeners.delete(listener);
  }, [store]);
  return store.get();
}

/** The longest that a pressed pointer holds the page still, in milliseconds. */
const LONGEST_PRESS = 1500;

let release = () => {};
let released = Promise.resolve();
addEventListener("pointerdown", () => {
  release();
  released = new Promise((resolve) => {
    release = resolve;
    setTimeout(resolve, LONGEST_PRESS);
  });
});
// The click follows the pointer's release in the same task.
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => setTimeout(release));

/**
 * Waits until no pointer is pressed. A click is lost if its target moves between press and release.
 * @returns {Promise<void>}
 */
export function untilReleased() {
  return released;
}
