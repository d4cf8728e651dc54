// The whole run at a glance: over time, and by rank.

import { MPI, RUNTIME, STATES, STATE_COLOURS, WAITING, WORK, theme } from "./colours.js";
import { chartWidth, el, explain, faint, legend, section, surface } from "./dom.js";
import { describeShares, paintAxis, paintHeat, paintShares, write } from "./paint.js";
import { capital, moment, span, time } from "./words.js";

export const stateLegend = () =>
  legend(
    [...STATES, "Idle or asleep"].map((name, at) => [name, STATE_COLOURS[at] ?? "var(--idle)"]),
  );

/** @param {Overview} overview @param {(row: number, time: number) => void} [visit] */
export function overview({ frame, labels }, visit) {
  const [bands, width] = [frame.bands.length, chartWidth()];
  const height = Math.max(2, Math.min(36, Math.floor(300 / bands)));
  const box = { x: 104, y: 20, width: width - 104, height: height * bands };
  const canvas = el("canvas", { role: "img", ariaLabel: "What each thread does over time" });
  const pen = surface(canvas, width, box.y + box.height);
  paintAxis(pen, frame.from, frame.to, { ...box, y: 0, height: box.y });
  for (let band = 0; band < bands; band += 2 ** Math.max(0, Math.ceil(Math.log2(15 / height)))) {
    write(pen, labels[band], 0, box.y + height * band + Math.max(6, height / 2), box.x - 6);
  }
  Object.assign(pen, { fillStyle: theme().idle }).fillRect(box.x, box.y, box.width, box.height);
  if (height < 12) paintHeat(pen, frame, box);
  else
    paintShares(pen, frame.bands, { ...box, height: height - 2 }, (band) => box.y + height * band);
  explain(canvas, (x, y) => {
    const [band, along, length] = [
      Math.floor((y - box.y) / height),
      (x - box.x) / box.width,
      frame.to - frame.from,
    ];
    if (along < 0 || !frame.bands[band]) return undefined;
    const when = moment(frame.from + along * length, length / box.width);
    return `${frame.count > bands ? "From " : ""}${labels[band]} at ${when}\n${describeShares(frame.bands[band].states, along)}`;
  });
  if (visit) {
    canvas.style.cursor = "zoom-in";
    canvas.onclick = ({ offsetX, offsetY }) => {
      const [x, y] = [offsetX, offsetY].map((at) => (at * width) / canvas.clientWidth);
      const [down, along] = [(y - box.y) / box.height, (x - box.x) / box.width];
      if (down >= 0 && along >= 0)
        visit(
          Math.min(frame.count - 1, Math.floor(down * frame.count)),
          frame.from + along * (frame.to - frame.from),
        );
    };
  }
  return section("The run over time", canvas, stateLegend());
}

/** @param {Digest} report */
export function balance({ balance: bars, balance_by: noun, has_mpi, elapsed_s }) {
  /** @type {[string, string][]} */
  const parts = [
    ["Work", WORK],
    ["Work, but off the processor", "#b0bfd4"],
    has_mpi ? ["MPI and runtimes", MPI] : ["Runtime", RUNTIME],
    ["Waiting", WAITING],
  ];
  const occurs = (/** @type {number} */ part) => bars.some(({ seconds }) => seconds[part] > 0);
  const [left, top, width, height] = [64, 8, chartWidth(), 170];
  const step = Math.min(64, (width - left) / bars.length);
  const canvas = el("canvas", { role: "img", ariaLabel: `Each ${noun}'s time` });
  const pen = surface(canvas, width, top + height + 20);
  const { faint: grey } = theme();
  pen.textAlign = "center";
  bars.forEach(({ first, seconds }, at) => {
    let y = top + height;
    seconds.forEach((own, part) => {
      pen.fillStyle = parts[part][1];
      const [x, end] = [at, at + 1].map((edge) => Math.round(left + edge * step));
      pen.fillRect(x, y, end - x - (step > 8 ? 2 : 0), (-height * own) / elapsed_s);
      y -= (height * own) / elapsed_s;
    });
    pen.fillStyle = grey;
    if (at % 2 ** Math.max(0, Math.ceil(Math.log2(40 / step))) === 0)
      pen.fillText(String(first), left + (at + 0.5) * step, top + height + 11);
  });
  pen.textAlign = "right";
  [0, 0.5, 1].forEach((share) =>
    pen.fillText(time(share * elapsed_s), left - 8, top + height * (1 - share) - (share ? 0 : 4)),
  );
  pen.fillText(noun, left - 8, top + height + 11);
  explain(canvas, (x) => {
    const bar = bars[Math.floor((x - left) / step)];
    return (
      bar &&
      [
        `${capital(noun)} ${bar.busiest}${bar.first < bar.last ? `, the busiest of ${span(noun, bar.first, bar.last)}` : ""}`,
        ...parts.flatMap(([name], at) => (occurs(at) ? `${name}: ${time(bar.seconds[at])}` : [])),
      ].join("\n")
    );
  });
  const group = bars.length && bars[0].last - bars[0].first + 1;
  const notes = [
    noun === "thread" ? "Work includes time off the processor." : "The mean time of a thread.",
    group > 1 && ` Each bar is the busiest of ${group} ${noun}s.`,
  ];
  return section(
    `Balance by ${noun}`,
    faint(...notes),
    canvas,
    legend(parts.filter((_, at) => occurs(at))),
  );
}
