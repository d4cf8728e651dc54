// Predicts the run's time if something took more or less of it, as `weft whatif --scale` does.

import { bars } from "./bars.js";
import { WORK } from "./colours.js";
import { el, faint, link, section } from "./dom.js";
import { answerTo, limits } from "./scope.js";
import { state, update } from "./state.js";
import { percent, time, unqualified } from "./words.js";

const ALL_WORK = "(all work)";
const EXAMPLES = 5;

/** @param {string} word */
const quoted = (word) =>
  /^[\w.:=,/%-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** The state that tries a finding's change, if the page can. @param {string[]} words of `weft whatif` */
export function trial([option, change = "", ...others]) {
  const isPlain = others.every(
    (word, at) => at % 2 || ["--ranks", "--from", "--to"].includes(word),
  );
  const [at, ranks] = [
    change.lastIndexOf("="),
    others.includes("--ranks") ? others[others.indexOf("--ranks") + 1] : "",
  ];
  return (
    option === "--scale" &&
    isPlain && {
      tab: "whatif",
      scaled: change.slice(0, at),
      factor: change.slice(at + 1),
      on: ranks,
    }
  );
}

/** @param {Trace} trace */
function outcome(trace) {
  const { from, to, ranks: chosen = "" } = limits(trace);
  const ranks = state.on || chosen;
  /** @type {Prediction | undefined} */
  const found = answerTo("whatif", {
    ...limits(trace),
    ranks,
    name: state.scaled,
    factor: state.factor,
  });
  if (!found) return [faint("Replaying the trace…")];
  if (found.error) return [el("p", { className: "complaint" }, found.error)];
  const { elapsed_s, predicted_s, gain_s, is_whole_job, run_s, doubt, warnings } = found;
  const whole = time(run_s) === time(elapsed_s) ? "" : ` of the job's ${time(run_s)}`;
  const amount = `${time(Math.abs(gain_s))} (${percent(Math.abs(gain_s) / run_s)}${whole})`;
  const isNothing = Math.abs(gain_s) < 0.0005 * elapsed_s;
  const verdict = isNothing
    ? doubt
      ? "the replay cannot tell what that would gain"
      : "no gain"
    : gain_s > 0
      ? `saves ${amount}`
      : `costs ${amount} more`;
  const options = [
    `--scale ${quoted(`${state.scaled}=${state.factor}`)}`,
    ranks && `--ranks ${quoted(String(ranks))}`,
    to && `--from ${from}ns --to ${to}ns`,
  ];
  return [
    el(
      "p",
      { className: "verdict" },
      `Predicted ${time(predicted_s)} against ${time(elapsed_s)}${is_whole_job ? " from launch to exit" : ""}: ${verdict}.`,
    ),
    bars(
      {
        total: 2,
        rows: [
          ["Measured", [elapsed_s]],
          ["Predicted", [predicted_s]],
        ],
      },
      [["time", WORK]],
    ),
    ...[...new Set([doubt, ...warnings])].map(
      (text) => text && el("p", { className: "notice" }, text),
    ),
    el("p", {}, el("code", {}, `weft whatif ${options.filter(Boolean).join(" ")}`)),
  ];
}

/** They outlive each drawing, so that an answer does not wipe what is being typed. */
const [name, factor, ranks] = [
  ["Name", "function, region or kernel"],
  ["Factor", "0.5"],
  ["On ranks", "all"],
].map(([ariaLabel, placeholder]) => el("input", { ariaLabel, placeholder }));
let filled = "";

/** @param {Trace} trace @param {Digest} report */
export function whatIf(trace, report) {
  const values = [state.scaled, state.factor, state.on];
  if (filled !== (filled = JSON.stringify(values)))
    [name.value, factor.value, ranks.value] = values;
  name.setAttribute("list", "scalable");
  name.className = "wide";
  const names = el(
    "datalist",
    { id: "scalable" },
    ...[ALL_WORK, ...report.scalable].map((value) => el("option", { value })),
  );
  const form = el(
    "form",
    { className: "toolbar" },
    "If",
    name,
    names,
    "took",
    factor,
    "times as long",
    trace.ranks > 1 && " on ranks",
    trace.ranks > 1 && ranks,
    el("button", {}, "Predict"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    update(
      {
        scaled: name.value.trim() || ALL_WORK,
        factor: factor.value.trim() || "0.5",
        on: ranks.value.trim(),
      },
      true,
    );
  };
  const examples = report.scalable
    .slice(0, EXAMPLES)
    .map((scaled) =>
      link(unqualified(scaled), () =>
        update({ scaled, factor: factor.value.trim() || "0.5" }, true),
      ),
    );
  return [
    section(
      "What if",
      faint(
        "Take any name from the report. An empty name is all work, which with a rank makes that rank faster. A factor of 0.5 is twice as fast.",
      ),
      form,
      examples.length > 0 && el("div", { className: "toolbar hottest" }, "Try:", ...examples),
      el("div", { role: "status" }, ...(state.scaled ? outcome(trace) : [])),
    ),
  ];
}
