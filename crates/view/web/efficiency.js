// The tree of efficiencies.

import { WAITING, WORK } from "./colours.js";
import { el, faint, section, styled } from "./dom.js";
import { capital, percent } from "./words.js";

/** @typedef {[depth: number, name: string, share: number | null | undefined, meaning?: string]} Factor */

/** @param {Digest} report @param {boolean} isStuck whether calls never ended, which no factor can explain */
function details({ efficiency: all, has_mpi, thread_runtime }, isStuck) {
  /** @param {string} name @param {Factors} own @param {string} meaning @returns {Factor[]} */
  const model = (name, own, meaning) => [
    [0, name, own.parallel, meaning],
    [1, "Load balance", own.load_balance],
    [1, "Communication", own.communication],
  ];
  /** @type {Factor[]} */
  const ofMpi =
    isStuck || !has_mpi
      ? []
      : [
          [2, "Serialisation", all.serialisation, "Falls as ranks wait for each other in turn"],
          [2, "Transfer", all.transfer, "Falls with the time it takes to move data"],
        ];
  const factors =
    has_mpi && all.openmp.parallel < 0.9995
      ? [
          ...model("MPI", all.mpi, "Counting all time outside MPI as useful"),
          ...ofMpi,
          ...model(capital(thread_runtime), all.openmp, "Falls with what is lost within ranks"),
        ]
      : ofMpi;
  if (all.on_cpu < 0.995)
    factors.push([
      0,
      "On a processor",
      all.on_cpu,
      "The share of the work for which its thread really ran",
    ]);
  return factors;
}

/** @param {Digest} report @param {{brief?: boolean, isStuck?: boolean}} options */
export function efficiency(report, { brief = false, isStuck = false } = {}) {
  const { efficiency: all, usage } = report;
  /** @type {Factor[]} */
  const factors = [
    [0, "Parallel efficiency", all.parallel, "The share of all threads' time that is useful work"],
    [1, "Load balance", all.load_balance, "The mean thread's work against the busiest one's"],
    [1, "Communication", all.communication, "The busiest thread's work against the run's length"],
    ...(brief ? [] : details(report, isStuck)),
    [
      0,
      "Outside device calls",
      all.offload,
      "The hosts' time outside those calls, which count as work above",
    ],
    [
      0,
      "Devices",
      all.device?.parallel,
      "The share of the mean device's time in which it ran kernels",
    ],
    [1, "Load balance", all.device?.load_balance],
    [1, "Communication", all.device?.communication, "Falls with copies"],
    [1, "Orchestration", all.device?.orchestration, "Falls as the device has nothing to do"],
  ];
  const rows = factors.map(([depth, name, share, meaning]) => {
    if (typeof share !== "number") return null;
    const bar = styled(el("div"), {
      width: `${100 * share}%`,
      background: share < 0.8 ? WAITING : WORK,
    });
    return el(
      "div",
      { className: "factor" },
      styled(el(depth ? "span" : "b", {}, name), { paddingLeft: `${20 * depth}px` }),
      el("span", { className: "number" }, percent(share)),
      el("div", { className: "meter" }, bar),
      el("span", { className: "faint" }, meaning),
    );
  });
  return section(
    "Efficiency",
    usage && faint(usage),
    ...rows,
    !brief && faint("Each figure is the product of those indented beneath it."),
  );
}
