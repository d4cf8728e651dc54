// The parts of a report, which the viewer's tabs and the one-file report both show.

import {
  MPI,
  STATES,
  STATE_COLOURS,
  WAITING,
  WORK,
  familyOf,
  regionColour,
  theme,
} from "./colours.js";
import { el, empty, explain, faint, legend, styled, surface, swatch } from "./dom.js";
import { flameGraph } from "./flame.js";
import { matrix } from "./matrix.js";
import { describeShares, paintAxis, paintHeat, paintShares, write } from "./paint.js";
import { table } from "./table.js";
import { amount, bytes, count, moment, percent, plural, span, time } from "./words.js";

const WIDTH = 1148;

/** @param {string} title @param {import("./dom.js").Child[]} children */
const section = (title, ...children) =>
  el("section", { ariaLabel: title }, el("h2", {}, title), ...children);

/** @param {Summary} trace @param {Digest | undefined} report @param {Node} button */
export function heading(trace, report, button) {
  const facts = [
    plural(trace.ranks, "rank"),
    trace.threads > trace.ranks && plural(trace.threads, "thread"),
    time(trace.end / 1e9),
    report && plural(report.events, "event"),
    trace.command,
  ];
  document.title = `${trace.name} · weft`;
  return el(
    "header",
    {},
    el("h1", {}, trace.name),
    el("span", { className: "faint", title: trace.command }, facts.filter(Boolean).join(" · ")),
    button,
  );
}

/** @param {Summary} trace @param {Digest | undefined} report @param {string[]} errors */
export function notices(trace, report, errors = []) {
  const state = {
    running: ["The program was still running when the trace was opened. This shows it up to then."],
    cut_short: ["The run was cut short. This shows what was recorded until then."],
    finished: [],
  }[trace.state];
  const texts = [...errors, ...state, ...(report?.warnings ?? [])];
  return el(
    "div",
    { className: "notices", role: "status" },
    ...texts.map((text) => el("p", { className: "notice" }, text)),
  );
}

/** @param {Digest} report @param {(finding: number) => void} [follow] */
export function findings(report, follow) {
  const cards = report.findings.map(({ text, advice }, at) => {
    const words = [el("span", {}, text), el("span", { className: "faint" }, advice)];
    if (!follow || !report.instances?.[at]) return el("div", { className: "finding" }, ...words);
    const link = el("span", { className: "link" }, "Show a typical case in the timeline →");
    return el("button", { className: "finding", onclick: () => follow(at) }, ...words, link);
  });
  return section("Findings", ...cards, cards.length === 0 && empty("Nothing stands out."));
}

/** @param {Digest} report @param {boolean} brief */
export function efficiency({ efficiency: all }, brief = false) {
  /** @type {[number, string, number, string][]} */
  const factors = [
    [0, "Parallel efficiency", all.parallel, "The share of all threads' time that is useful work"],
    [1, "Load balance", all.load_balance, "The mean thread's work against the busiest one's"],
    [1, "Communication", all.communication, "The busiest thread's work against the run's length"],
  ];
  const hybrid = all.openmp.parallel < 0.9995;
  /** @type {(depth: number) => typeof factors} */
  const ofMpi = (depth) => [
    [depth, "Serialisation", all.serialisation, "Lost to ranks that wait for each other in turn"],
    [depth, "Transfer", all.transfer, "Lost to moving the data"],
  ];
  /** @type {(name: string, own: Factors, meaning: string) => typeof factors} */
  const model = (name, own, meaning) => [
    [0, name, own.parallel, meaning],
    [1, "Load balance", own.load_balance, ""],
    [1, "Communication", own.communication, ""],
  ];
  if (!brief && !hybrid) factors.push(...ofMpi(2));
  if (!brief && hybrid) {
    factors.push(
      ...model("MPI's part", all.mpi, "Counting all time outside MPI as useful"),
      ...ofMpi(2),
    );
    factors.push(...model("The threads' part", all.openmp, "What is lost within ranks"));
  }
  if (!brief)
    factors.push([
      0,
      "On a processor",
      all.on_cpu,
      "The share of the work for which its thread really ran",
    ]);
  const rows = factors.map(([depth, name, share, meaning]) => {
    const bar = styled(el("div"), {
      width: `${100 * share}%`,
      background: share < 0.8 ? WAITING : WORK,
    });
    const label = styled(el(depth ? "span" : "b", {}, name), { paddingLeft: `${20 * depth}px` });
    return el(
      "div",
      { className: "factor" },
      label,
      el("span", { className: "number" }, percent(share)),
      el("div", { className: "meter" }, bar),
      el("span", { className: "faint" }, meaning),
    );
  });
  return section(
    "Efficiency",
    ...rows,
    !brief && faint("Each figure is the product of those indented beneath it."),
  );
}

export const stateLegend = () => legend(STATES.map((name, at) => [name, STATE_COLOURS[at]]));

/** @param {Frame} frame @param {string[]} labels by band */
export function overview(frame, labels) {
  const bands = frame.bands.length;
  const height = Math.max(2, Math.min(36, Math.floor(300 / bands)));
  const box = { x: 130, y: 20, width: WIDTH - 130, height: height * bands };
  const canvas = el("canvas", { role: "img", ariaLabel: "What each thread does over time" });
  const pen = surface(canvas, WIDTH, box.y + box.height);
  paintAxis(pen, frame.from, frame.to, { ...box, y: 0, height: box.y });
  for (let band = 0; band < bands; band += 2 ** Math.max(0, Math.ceil(Math.log2(15 / height)))) {
    write(pen, labels[band], 0, box.y + height * band + Math.max(6, height / 2), box.x - 6);
  }
  if (height < 12) paintHeat(pen, frame, box);
  else
    frame.bands.forEach(({ states }, band) =>
      paintShares(pen, states, { ...box, y: box.y + height * band, height: height - 2 }),
    );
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
  return section("The run over time", canvas, stateLegend());
}

/** @param {Digest} report */
export function balance({ balance: bars, elapsed_s }) {
  /** @type {[string, string][]} */
  const parts = [
    ["Work", WORK],
    ["Work, but off the processor", "#b0bfd4"],
    ["MPI and runtimes", MPI],
    ["Waiting", WAITING],
  ];
  const [left, top, height] = [64, 8, 170];
  const step = Math.min(64, Math.floor((WIDTH - left) / bars.length));
  const canvas = el("canvas", { role: "img", ariaLabel: "Each rank's time" });
  const pen = surface(canvas, WIDTH, top + height + 20);
  const { faint: grey } = theme();
  bars.forEach(({ first, seconds }, at) => {
    let y = top + height;
    seconds.forEach((own, part) => {
      pen.fillStyle = parts[part][1];
      pen.fillRect(left + at * step, y, step > 4 ? step - 2 : step, (-height * own) / elapsed_s);
      y -= (height * own) / elapsed_s;
    });
    pen.fillStyle = grey;
    if (at % 2 ** Math.max(0, Math.ceil(Math.log2(40 / step))) === 0)
      pen.fillText(String(first), left + at * step, top + height + 11);
  });
  pen.textAlign = "right";
  [0, 0.5, 1].forEach((share) =>
    pen.fillText(time(share * elapsed_s), left - 8, top + height * (1 - share) - (share ? 0 : 4)),
  );
  pen.fillText("rank", left - 8, top + height + 11);
  explain(canvas, (x) => {
    const bar = bars[Math.floor((x - left) / step)];
    return (
      bar &&
      [
        span("Rank", bar.first, bar.last),
        ...parts.map(([name], at) => `${name}: ${time(bar.seconds[at])}`),
      ].join("\n")
    );
  });
  return section("Balance by rank", faint("The mean time of a thread."), canvas, legend(parts));
}

/** @param {Digest} report */
export function waiting(report) {
  /** @param {string} title @param {Table<Place>} places */
  const listed = (title, places) =>
    places.total > 0 &&
    section(
      title,
      table(
        places,
        [
          ["Place", (row) => row.name],
          ["Site", (row) => row.site ?? ""],
          ["On", (row) => row.ranks],
          ["Time", (row) => row.seconds, time, true],
        ],
        { shown: 8 },
      ),
    );
  return el(
    "div",
    {},
    listed("Waits", report.waits),
    listed("Causes of waiting", report.causes),
    listed("Critical path", report.critical_path),
  );
}

/** @param {Digest} report @param {(name: string) => void} [search] */
export function profile({ profile: regions, functions, mpi_sites: sites }, search) {
  /** @type {import("./table.js").Column<{inclusive: Spread, exclusive: Spread}>[]} */
  const times = [
    ["Total", (row) => row.inclusive.mean_s, time],
    ["Self", (row) => row.exclusive.mean_s, time, true],
    ["Least self", (row) => row.exclusive.min_s, time],
    ["Most self", (row) => row.exclusive.max_s, time],
    ["On rank", (row) => row.exclusive.max_rank, String],
  ];
  /** @param {{name: string, kind: string}} row */
  const lead = ({ name, kind }) =>
    el(
      "span",
      {},
      swatch(regionColour(name, familyOf(kind))),
      search ? el("button", { className: "link", onclick: () => search(name) }, name) : name,
    );
  return el(
    "div",
    {},
    section(
      "Regions",
      faint("Times are means over the ranks. Self leaves out the regions within."),
      regions.total
        ? table(
            regions,
            [
              ["Region", (row) => row.name],
              ["Kind", (row) => row.kind],
              ["Calls", (row) => row.calls, count],
              ...times,
            ],
            { lead },
          )
        : empty("No region was entered."),
    ),
    functions.total > 0 &&
      section(
        "Sampled functions",
        table(functions, [["Function", (row) => row.function], ...times]),
      ),
    sites.total > 0 &&
      section(
        "MPI by call site",
        table(sites, [
          ["Call", (row) => row.name],
          ["Site", (row) => row.site ?? ""],
          ["Calls", (row) => row.calls, count],
          ["Data", (row) => row.bytes, bytes],
          ["Time", (row) => row.time.mean_s, time, true],
          ["Waiting", (row) => row.waiting.mean_s, time],
          ["Most", (row) => row.time.max_s, time],
          ["On rank", (row) => row.time.max_rank, String],
        ]),
      ),
  );
}

/** @param {Digest} report */
export function flames({ stacks, call_paths: paths }) {
  return el(
    "div",
    {},
    section(
      "Sampled stacks",
      stacks.length
        ? faint("Processor time of all threads. Click a box to widen it.")
        : empty("There are no samples. Record a longer run, or raise the rate with --sample."),
      stacks.length > 0 && flameGraph(stacks),
    ),
    paths.length > 0 &&
      section("Call paths of regions", faint("The mean time of a rank."), flameGraph(paths)),
  );
}

/** @param {Digest} report */
export function messages({ matrix: data, message_sizes: rows }) {
  if (data.cells.length === 0)
    return section("Messages", empty("No point-to-point message was sent."));
  const sizes = table(
    { rows, total: rows.length },
    [
      ["Size from", (row) => row.min_bytes, bytes],
      ["Messages", (row) => row.count, count],
      ["Data", (row) => row.bytes, bytes],
    ],
    { shown: 64 },
  );
  return el(
    "div",
    { className: "beside" },
    section("Messages", matrix(data)),
    section("Sizes", sizes),
  );
}

/** @param {Digest} report */
export function run({ counters, settings }) {
  return el(
    "div",
    {},
    section(
      "Counters",
      counters.total
        ? table(counters, [
            ["Counter", (row) => row.name],
            ["Unit", (row) => row.unit],
            ["Rank", (row) => row.rank, String],
            ["Values", (row) => row.samples, count],
            ["Least", (row) => row.min, amount],
            ["Most", (row) => row.max, amount],
            ["Last", (row) => row.last, amount],
          ])
        : faint("None were recorded. See weft run --counters."),
    ),
    section(
      "Settings",
      settings.total
        ? table(
            settings,
            [
              ["Group", (row) => row.group],
              ["Name", (row) => row.name],
              ["Value", (row) => row.value],
              ["On", (row) => row.ranks ?? "all"],
            ],
            { shown: 30 },
          )
        : faint("None were recorded."),
    ),
  );
}
