// All time by call path: from the top down, or from each function up to its callers.

import { bar, classParts, legendOf, sum } from "./bars.js";
import { el, empty, faint, section, styled, toggle } from "./dom.js";
import { named } from "./names.js";
import { keep, kept } from "./state.js";
import { percent, time } from "./words.js";

/** @typedef {{name: string, share: number, times: number[], children: Branch[]}} Branch */

const MAX_ROWS = 500;
/** From the top down, branches with this share begin open. */
const OPEN_FROM = 0.05;

/** @param {Digest["tree"]} rows depth first */
function topDown(rows) {
  /** @type {Branch[][]} */
  const levels = [[]];
  for (const [depth, name, share, times] of rows) {
    levels[depth + 1] = [];
    levels[depth].push({ name, share, times, children: levels[depth + 1] });
  }
  return levels[0];
}

/** Each function's own time, split by who called it. @param {Branch[]} tops */
function bottomUp(tops) {
  /** @type {Branch[]} */
  const roots = [];
  /** @param {Branch} branch @param {string[]} callers innermost first */
  const visit = ({ name, share, times, children }, callers) => {
    const own = share - sum(children.map((child) => child.share));
    const ownTimes = times.map((all, at) =>
      Math.max(0, all - sum(children.map((child) => child.times[at]))),
    );
    let level = roots;
    for (const step of own > 1e-6 ? [name, ...callers] : []) {
      let found = level.find((known) => known.name === step);
      if (!found)
        level.push((found = { name: step, share: 0, times: times.map(() => 0), children: [] }));
      found.share += own;
      found.times = found.times.map((known, at) => known + ownTimes[at]);
      level = found.children;
    }
    children.forEach((child) => visit(child, [name, ...callers]));
  };
  tops.forEach((top) => visit(top, []));
  return roots;
}

/** It outlives each drawing, so that typing goes on. */
const filter = el("input", {
  type: "search",
  placeholder: "Filter functions",
  ariaLabel: "Filter functions",
});
filter.oninput = () => keep("filter", filter.value);

/** @param {Digest} report */
export function callTree({ tree, classes, ranks, rank_noun, stacks, absent }) {
  if (tree.length === 0) return section("Call tree", empty(absent.samples));
  const [isUp, parts] = [kept("tree") === "up", classParts(classes)];
  const [key, sought] = [isUp ? "callers" : "callees", kept("filter").trim().toLowerCase()];
  const flipped = new Set(kept(key).split(",").filter(Boolean));
  if (filter.value !== kept("filter")) filter.value = kept("filter");
  /** @param {Branch} branch */
  const fits = ({ name }) => sought !== "" && name.toLowerCase().includes(sought);
  /** @param {Branch} branch @returns {boolean} */
  const leads = (branch) => branch.children.some((child) => fits(child) || leads(child));

  /** @type {HTMLElement[]} */
  const rows = [];
  /** @param {Branch[]} level @param {number[]} path @param {boolean} isFiltered */
  const list = (level, path, isFiltered) => {
    for (const [at, branch] of level.toSorted((a, b) => b.share - a.share).entries()) {
      const { name, share, times, children } = branch;
      const isOnTheWay = sought !== "" && leads(branch) && !(isUp && fits(branch));
      if (rows.length >= MAX_ROWS || (isFiltered && !fits(branch) && !isOnTheWay)) continue;
      const id = [...path, at].join(".");
      const isOpen = (isOnTheWay || (!isUp && share >= OPEN_FROM)) !== flipped.has(id);
      const flip = () => keep(key, (flipped.delete(id) ? [...flipped] : [...flipped, id]).join());
      const properties = {
        id: `branch-${id}`,
        className: "fold",
        ariaLabel: `The ${key} of ${name}`,
        ariaExpanded: String(isOpen),
        onclick: flip,
      };
      const fold = children.length
        ? el("button", properties, isOpen ? "▾" : "▸")
        : el("span", { className: "fold" });
      const label = el("td", {}, fold, fits(branch) ? el("mark", {}, named(name)) : named(name));
      rows.push(
        el(
          "tr",
          {},
          styled(label, { paddingLeft: `${12 * Math.min(path.length, 30)}px` }),
          ...[percent(share), time(sum(times))].map((text) =>
            el("td", { className: "number" }, text),
          ),
          el("td", { className: "classes" }, bar(times, parts, sum(times) / share)),
        ),
      );
      if (isOpen) list(children, [...path, at], isFiltered && !fits(branch));
    }
  };
  list(isUp ? bottomUp(topDown(tree)) : topDown(tree), [], sought !== "");

  const headings = ["", "share", ranks > 1 ? `time/${rank_noun}` : "time", ""].map((text) =>
    el("th", { className: "number" }, text),
  );
  return section(
    "Call tree",
    el(
      "div",
      { className: "toolbar" },
      toggle("Top down", !isUp, () => keep("tree", "")),
      toggle("Bottom up", isUp, () => keep("tree", "up")),
      filter,
    ),
    faint(
      isUp
        ? "Each function's own time, with its callers beneath it."
        : "Each function with all that it calls.",
      " This is wall time, summed over threads. Branches under 0.1% are left to their callers.",
      stacks.length === 0 && ` It has only calls of libraries. ${absent.samples}`,
    ),
    legendOf(
      parts,
      tree.map((row) => row[3]),
    ),
    rows.length
      ? el(
          "div",
          { className: "table tree" },
          el("table", {}, el("thead", {}, el("tr", {}, ...headings)), el("tbody", {}, ...rows)),
        )
      : empty("No function of the tree has that in its name."),
  );
}
