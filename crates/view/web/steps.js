// The main loop: each step's time and imbalance over the run.

import { WAITING, WORK, theme } from "./colours.js";
import { chartWidth, el, empty, explain, faint, fill, legend, section, surface } from "./dom.js";
import { state } from "./state.js";
import { count, span, time } from "./words.js";

const chartBox = () => ({ x: 64, y: 8, width: chartWidth() - 64, height: 150 });

/** @param {Steps} steps @param {Step} bar */
function describe({ unit }, bar) {
  const group = bar.group[0] < bar.first || bar.last < bar.group[1];
  const name = span("Step", bar.first, bar.last);
  return [
    `${name}${group ? `, the longest of ${span("step", ...bar.group)}` : ""}: ${time(bar.step_s)}`,
    `Mean work of a ${unit}: ${time(bar.work_s)}`,
    bar.imbalance_s > 0 && `The busiest, ${unit} ${bar.busiest}, has ${time(bar.imbalance_s)} more`,
  ].filter((line) => line !== false);
}

/** @param {HTMLCanvasElement} canvas @param {Step[]} bars @param {number} chosen */
function paint(canvas, bars, chosen) {
  const box = chartBox();
  const pen = surface(canvas, chartWidth(), box.y + box.height + 20);
  const [top, width] = [Math.max(...bars.map((bar) => bar.step_s)), box.width / bars.length];
  const floor = box.y + box.height;
  bars.forEach((bar, at) => {
    const [x, end] = [at, at + 1].map((edge) => Math.round(box.x + edge * width));
    /** @param {string} colour @param {number} seconds */
    const draw = (colour, seconds) => {
      pen.fillStyle = colour;
      pen.fillRect(
        x,
        floor,
        Math.max(1, end - x - (width > 5 ? 1 : 0)),
        (-box.height * seconds) / top,
      );
    };
    const isSelected = state.selection[0] < bar.end - 1 && bar.start + 1 < state.selection[1];
    draw(at === chosen || isSelected ? theme().ink : WORK, bar.step_s);
    draw(WAITING, Math.min(bar.imbalance_s, bar.step_s));
  });
  const [first, end] = [bars[0].group[0], bars[bars.length - 1].group[1] + 1];
  const least = Math.max(1, (70 * (end - first)) / box.width);
  const power = 10 ** Math.floor(Math.log10(least));
  const gap = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  Object.assign(pen, { fillStyle: theme().faint, textAlign: "center" });
  for (let step = gap * Math.ceil(first / gap); step < end; step += gap) {
    const x = box.x + (box.width * (step + 0.5 - first)) / (end - first);
    if (x < chartWidth() - 20) pen.fillText(count(step), x, floor + 11);
  }
  pen.textAlign = "right";
  for (const share of [0, 0.5, 1])
    pen.fillText(time(share * top), box.x - 8, floor - box.height * share - (share ? 0 : 4));
  pen.fillText("step", box.x - 8, floor + 11);
}

/** @param {Steps} loop @param {(step: Step) => void} [open] without it, a step opens below the chart */
export function steps(loop, open, note = "") {
  const [{ bars }, box] = [loop, chartBox()];
  const canvas = el("canvas", {
    role: "img",
    tabIndex: 0,
    ariaLabel: "The time of each step. The arrow keys choose one, and Enter opens it",
  });
  const details = el("div", { className: "step", role: "status" });
  let chosen = -1;
  /** @param {number} at */
  const choose = (at) => {
    chosen = Math.max(0, Math.min(bars.length - 1, at));
    const { first, last } = bars[chosen];
    paint(canvas, bars, chosen);
    fill(
      details,
      ...describe(loop, bars[chosen]).map((line) => el("div", {}, line)),
      el("code", {}, `weft report --steps ${first}${last > first ? `-${last}` : ""}`),
    );
  };
  const barAt = (/** @type {number} */ x) => Math.floor(((x - box.x) / box.width) * bars.length);
  paint(canvas, bars, chosen);
  explain(canvas, (x) => bars[barAt(x)] && describe(loop, bars[barAt(x)]).join("\n"));
  canvas.style.cursor = "pointer";
  canvas.onclick = ({ offsetX }) => {
    choose(barAt((offsetX * chartWidth()) / canvas.clientWidth));
    open?.(bars[chosen]);
  };
  canvas.onkeydown = ({ key }) => {
    if (key === "ArrowLeft" || key === "ArrowRight")
      choose(chosen + (key === "ArrowLeft" ? -1 : 1));
    if (key === "Enter" && chosen >= 0) open?.(bars[chosen]);
  };
  return section(
    "Steps",
    faint(`${note}${loop.text} Click a step to open it.`),
    canvas,
    legend([
      ["The step's time", WORK],
      [`Imbalance: the busiest ${loop.unit}'s work above the mean`, WAITING],
    ]),
    details,
  );
}

/** Two runs' steps on one scale. @param {(Steps | null)[]} loops */
export function stepsOfBoth(loops) {
  const [title, box, colours] = ["Time for each step", chartBox(), [WORK, WAITING]];
  const all = loops.flatMap((loop) => loop?.bars ?? []);
  if (all.length === 0)
    return section(title, empty("In neither run does a call or region repeat like a loop."));
  const canvas = el("canvas", { role: "img", ariaLabel: "The time of each step in both runs" });
  const pen = surface(canvas, chartWidth(), box.y + box.height + 20);
  const [top, last] = [
    Math.max(...all.map((bar) => bar.step_s)),
    Math.max(...all.map((bar) => bar.group[1])),
  ];
  const [first, floor] = [Math.min(...all.map((bar) => bar.group[0])), box.y + box.height];
  const x = (/** @type {number} */ step) =>
    box.x + (box.width * (step - first)) / (last + 1 - first);
  for (const share of [0, 0.5, 1]) {
    const [y, step] = [floor - box.height * share, Math.round(first + share * (last - first))];
    Object.assign(pen, { fillStyle: theme().line }).fillRect(box.x, y, box.width, 1);
    Object.assign(pen, { fillStyle: theme().faint, textAlign: "right" }).fillText(
      time(share * top),
      box.x - 8,
      y,
    );
    Object.assign(pen, { textAlign: share < 1 ? "left" : "right" }).fillText(
      `step ${count(step)}`,
      x(step + Math.floor(share)),
      floor + 11,
    );
  }
  loops.forEach((loop, at) => {
    Object.assign(pen, { strokeStyle: colours[at], lineWidth: 1.5 }).beginPath();
    for (const { group, step_s } of loop?.bars ?? [])
      for (const step of [group[0], group[1] + 1])
        pen.lineTo(x(step), floor - (box.height * step_s) / top);
    pen.stroke();
  });
  explain(canvas, (along) =>
    loops
      .flatMap((loop, at) => {
        const bar = loop?.bars.find(({ group }) => x(group[0]) <= along && along < x(group[1] + 1));
        return loop && bar ? `${"AB"[at]}: ${describe(loop, bar)[0]}` : [];
      })
      .join("\n"),
  );
  const notes = loops.map((loop, at) =>
    faint(`${"AB"[at]}: ${loop?.text ?? "no loop was found."}`),
  );
  return section(
    title,
    ...notes,
    canvas,
    legend([
      ["A", colours[0]],
      ["B", colours[1]],
    ]),
  );
}
