// The user's files, with the time of each line by class.

import { bar, classParts, legendOf, sum } from "./bars.js";
import { el, empty, faint, link, section } from "./dom.js";
import { answerTo, limits } from "./scope.js";
import { state, update } from "./state.js";
import { count, percent, time } from "./words.js";

/** A longer file comes in pages. */
const PAGE = 2_000;
const HOTTEST = 8;

/** @param {string} path */
const fileName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @param {string} file @param {number} line */
export const openSource = (file, line) => update({ tab: "source", file, line: [line] }, true);

/** @param {Trace} trace @param {Digest} report @param {(site: string) => void} visit shows a line on the timeline */
export function sourceView(trace, report, visit) {
  /** @type {TimeByLine | undefined} */
  const found = answerTo("lines", limits(trace));
  if (!found || found.error) return [empty(found?.error ?? "Adding up the time by line…")];
  const { files, total_s } = found;
  if (files.length === 0) {
    const advice =
      "The trace names no line of the program's own source. Compile it with -g, and record again.";
    return [
      section(
        "Source",
        empty(
          trace.is_sampled ? advice : `The trace names no line of source. ${report.absent.samples}`,
        ),
      ),
    ];
  }
  const file = files.find(({ path }) => path === state.file) ?? files[0];
  const hottest = files
    .flatMap(({ path, lines }) => lines.map(([line, own_s]) => ({ path, line, own_s })))
    .filter(({ own_s }) => own_s > 0)
    .sort((a, b) => b.own_s - a.own_s);
  const chosen =
    (file.path === state.file && state.line[0]) ||
    hottest.find(({ path }) => path === file.path)?.line ||
    1;
  const first = Math.max(1, PAGE * Math.floor((chosen - 1) / PAGE) - 50);
  /** @type {Source | undefined} */
  const text = answerTo("file", { path: file.path, first, count: PAGE + 100 });
  if (!text) return [empty("Reading the file…")];

  const [parts, timed] = [
    classParts(report.classes),
    new Map(file.lines.map(([line, , times]) => [line, times])),
  ];
  const widest = Math.max(...[...timed.values()].map(sum));
  /** @param {number} line @param {string} code */
  const row = (line, code) => {
    const times = timed.get(line);
    const onclick = () => visit(`${fileName(file.path)}:${line}`);
    const number = times
      ? el("button", { className: "link", title: "Show it on the timeline", onclick }, String(line))
      : String(line);
    return el(
      "tr",
      { ariaCurrent: line === chosen ? "true" : null },
      ...[times && percent(sum(times) / total_s), times && time(sum(times))].map((own) =>
        el("td", { className: "number" }, own),
      ),
      el("td", { className: "classes" }, times && bar(times, parts, widest)),
      el("td", { className: "number faint" }, number),
      el("td", { className: "code" }, code),
    );
  };
  const rows = text.error
    ? [...timed.keys()].map((line) => row(line, ""))
    : text.lines.map((code, at) => row(first + at, code));
  const last = first + rows.length - 1;

  const options = files.map(({ path, own_s }) =>
    el(
      "option",
      { value: path, selected: path === file.path, title: path },
      `${fileName(path)} (${percent(own_s / total_s || 0)})`,
    ),
  );
  const choice = el(
    "select",
    { ariaLabel: "File", onchange: () => openSource(choice.value, 0) },
    ...options,
  );
  const links = hottest.slice(0, HOTTEST).map(({ path, line, own_s }) =>
    el(
      "span",
      {},
      link(`${fileName(path)}:${line}`, () => openSource(path, line)),
      ` ${percent(own_s / total_s)}`,
    ),
  );
  return [
    section(
      "Source",
      el(
        "div",
        { className: "toolbar hottest" },
        choice,
        links.length > 0 && "Most time, less that of lines called from it:",
        ...links,
      ),
      faint(
        `${file.path}. A line has the wall time of all that it calls, summed over all threads, and its share of their ${time(total_s)} outside idling.`,
      ),
      legendOf(parts, [...timed.values()]),
      text.error && el("p", { className: "notice" }, text.error),
      el(
        "div",
        { className: "listing", tabIndex: 0, role: "group", ariaLabel: "Lines" },
        !text.error && first > 1 && link("Earlier lines", () => openSource(file.path, first)),
        el("table", {}, el("tbody", {}, ...rows)),
        !text.error &&
          last < text.total &&
          link(`Later lines, of ${count(text.total)}`, () => openSource(file.path, last)),
      ),
    ),
  ];
}
