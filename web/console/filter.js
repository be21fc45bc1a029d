// Which rows and columns the matrix has, and in which order.

/** @import {Node, Resource, State} from "api" */

/** The states that put a resource at the top, the worst first. */
const TROUBLES = ["failed", "blocked", "stopped"];

/** A resource that is in no other, followed by all that is in it. @typedef {Resource[]} Family */

/** @param {Resource[]} resources @returns {Family[]} */
function familiesOf(resources) {
  /** @type {Family[]} */
  const families = [];
  for (const resource of resources) {
    if (resource.parent) families.at(-1)?.push(resource);
    else families.push([resource]);
  }
  return families;
}

/** @param {import("api").Instance} instance @returns {string} */
export function wordFor({ role, failed, pending }) {
  if (pending) return `${pending}…`;
  if (failed) return "failed";
  return role === "Promoted" || role === "Unpromoted" ? role.toLowerCase() : "running";
}

/**
 * A state must be typed whole; a name, an agent or a description need not.
 * @param {Resource} resource
 * @param {string} word
 */
function matches({ id, kind, agent = "", description = "", state, instances }, word) {
  const states = [kind, state, state === "pending" ? "changing" : "", ...instances.map(wordFor)];
  return states.includes(word) || `${id}\n${agent}\n${description}`.toLowerCase().includes(word);
}

/**
 * Keeps the resources that match a word, with all that is inside them and all that they are inside.
 * @param {Family} family
 * @param {(resource: Resource) => boolean} isMatch
 * @param {boolean} withMembers
 * @returns {Family}
 */
function narrow(family, isMatch, withMembers) {
  const kept = new Set();
  for (const resource of family) if (isMatch(resource) || (withMembers && kept.has(resource.parent))) kept.add(resource.id);
  for (const resource of family.toReversed()) if (kept.has(resource.id)) kept.add(resource.parent);
  return family.filter((resource) => kept.has(resource.id));
}

/**
 * Applies a filter, each word of which must match. A word that is a node's name keeps that node and what runs on it.
 * @param {State} state
 * @param {string} filter
 * @returns {{nodes: Node[], families: Family[]}}
 */
export function applyFilter(state, filter) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const hosts = state.nodes.filter((node) => node.kind !== "guest");
  const named = hosts.filter((node) => words.includes(node.name.toLowerCase()));
  const names = new Set(named.map((node) => node.name));
  let families = familiesOf(state.resources);
  if (named.length) {
    /** @param {Resource} resource */
    const runsThere = (resource) => resource.instances.some((instance) => names.has(instance.host));
    families = families.map((family) => narrow(family, runsThere, false));
  }
  for (const word of words.filter((word) => !named.some((node) => node.name.toLowerCase() === word))) {
    const isState = [...TROUBLES, "running", "started", "pending", "changing", "degraded"].includes(word);
    families = families.map((family) => narrow(family, (resource) => matches(resource, word), !isState));
  }
  return { nodes: named.length ? named : hosts, families: families.filter((family) => family.some((row) => !row.folded)) };
}

/** @param {Family} family @param {Set<string | undefined>} reported @returns {number} */
function rankOf(family, reported) {
  const hasFailed = family.some((resource) => resource.instances.some((instance) => instance.failed));
  const states = new Set(family.map((resource) => resource.state));
  const trouble = hasFailed ? 0 : TROUBLES.findIndex((state) => states.has(state));
  if (trouble >= 0) return trouble;
  return TROUBLES.length + (family.some((resource) => reported.has(resource.id)) ? 0 : 1);
}

/**
 * Puts what is in trouble first, and keeps the configuration's order otherwise.
 * @param {Family[]} families
 * @param {State} state
 * @returns {Family[]}
 */
export function troubledFirst(families, state) {
  const reported = new Set(state.problems.map((problem) => problem.resource));
  const ranks = new Map(families.map((family) => [family, rankOf(family, reported)]));
  return families.toSorted((a, b) => (ranks.get(a) ?? 0) - (ranks.get(b) ?? 0));
}
