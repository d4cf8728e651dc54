// Two runs side by side.

import { bars, classParts } from "./bars.js";
import { el, empty, faint, legend, section, toggle } from "./dom.js";
import { findings } from "./findings.js";
import { flameGraph } from "./flame.js";
import { embedded, heading, notices, showPage } from "./frame.js";
import { keep, kept } from "./state.js";
import { stepsOfBoth } from "./steps.js";
import { titled } from "./table.js";
import { time } from "./words.js";

/** @type {Comparison} */
const { runs, classes, verdict, limits, is_per_step, warnings, tables, is_sampled, flames } =
  embedded();
const LETTERS = ["A", "B"];
const each = is_per_step ? ", for one step" : "";

/** Red for more time in B, and blue for less. @param {number} change from -1 to 1 */
const shade = (change) =>
  `hsl(${change > 0 ? 14 : 208} ${Math.min(85, 400 * Math.abs(change))}% ${90 - 27 * Math.abs(change)}%)`;

function differences() {
  const title = "Differential flame graph";
  if (flames.length === 0)
    return section(title, empty("The runs have neither samples nor regions."));
  const changes = flames.map(([, , a, b]) => b - a);
  const [more, less] = [Math.max(0, ...changes), -Math.min(0, ...changes)];
  const most = Math.max(1e-12, more, less);
  // Code that a fix has removed has no width in B.
  const byA = kept("widths") ? kept("widths") === "a" : less > more;
  const boxes = flames.map(([depth, name, a, b]) => ({
    depth,
    name,
    colour: shade((b - a) / most),
    seconds: byA ? a : b,
    note: `A ${time(a)}, B ${time(b)}: ${b > a ? "+" : ""}${time(b - a)}`,
  }));
  return section(
    title,
    el(
      "div",
      { className: "toolbar" },
      "Widths of",
      toggle("A", byA, () => keep("widths", "a")),
      toggle("B", !byA, () => keep("widths", "b")),
    ),
    faint(
      `The wall time of the mean process by ${is_sampled ? "function" : "region"}${each}. For code that only one run has, choose that run's widths.`,
    ),
    flameGraph(boxes, "flame"),
    legend([
      [more ? `Up to ${time(more)} more in B` : "Nothing is longer in B", shade(more / most)],
      ["The same", shade(0)],
      [less ? `Up to ${time(less)} less in B` : "Nothing is shorter in B", shade(-less / most)],
    ]),
  );
}

/** @param {Comparison["runs"][number]} run @param {number} at */
function summary(run, at) {
  const viewer = el(
    "a",
    { href: `${LETTERS[at].toLowerCase()}/` },
    `Open ${LETTERS[at]} in the viewer`,
  );
  const isServed = document.body.classList.contains("served");
  return el("p", {}, `${LETTERS[at]}: ${run.headline}. `, isServed && viewer);
}

/** @param {Comparison["runs"][number]} run @param {number} at */
const side = (run, at) => section(`${LETTERS[at]}: ${run.name}`, findings(run));

showPage(() => [
  heading("A and B", runs.map(({ name }, at) => `${LETTERS[at]}: ${name}`).join(" · ")),
  notices(warnings),
  limits && el("p", { className: "scope" }, limits),
  el(
    "main",
    {},
    section(
      "What changed",
      el("p", { className: "verdict" }, verdict),
      ...runs.map(summary),
      bars(
        { total: 2, rows: runs.map(({ times }, at) => [LETTERS[at] + each, times]) },
        classParts(classes),
      ),
    ),
    differences(),
    stepsOfBoth(runs.map((run) => run.steps)),
    el("div", { className: "beside" }, ...tables.map((own) => titled(own))),
    el("div", { className: "beside" }, ...runs.map(side)),
  ),
]);
