// Where everything of the timeline is, for the present state and size.

import { parseRanks, runs, threadName } from "./rows.js";
import { state } from "./state.js";

export const STRIP = 34;
export const AXIS = 20;
export const LANE = 17;
export const COUNTER = 54;
export const STACK_LANE = 14;
const MAX_STACK_LANES = 8;
const MAX_COUNTERS = 4;
const MAX_BANDS = 256;
const SHORTEST_NS = 20;

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

/** Moves a stretch into `0..end`. @param {number} start @param {number} length @param {number} least @param {number} end */
function fit(start, length, least, end) {
  const fitted = clamp(Math.round(length), Math.min(least, end), end);
  return [clamp(Math.round(start), 0, end - fitted), fitted];
}

/** @param {Trace} trace @param {number} from @param {number} to */
export function windowOf(trace, from, to) {
  const [start, length] = fit(from, to - from, SHORTEST_NS, trace.end);
  return [start, start + length];
}

/** @type {{key: string, rows: number[], chosen: number[]}} */
let offered = { key: "", rows: [], chosen: [] };

/** The rows that there are to move through, and the threads that the user chose. @param {Trace} trace */
function offeredRows(trace) {
  const key = [state.by, state.only, state.beside].join("|");
  if (key !== offered.key) {
    const [named, beside] = [state.only, state.beside].map((text) => parseRanks(trace, text).rows);
    const chosen = named.length ? named : [...trace.rows.keys()];
    offered = {
      key,
      chosen,
      rows: state.by === "cpu" ? [...trace.cpus.keys()] : beside.length ? beside : chosen,
    };
  }
  return offered;
}

/** A row is a number in the trace's threads or processors; a place counts the offered rows. */
export class Layout {
  from = 0;
  to = 0;
  first = 0;
  count = 0;

  /** @param {Trace} trace @param {number} width @param {number} height */
  constructor(trace, width, height) {
    this.trace = trace;
    this.byCpu = state.by === "cpu";
    this.offered = offeredRows(trace).rows;
    this.chosen = offeredRows(trace).chosen;
    this.all = this.offered.length;
    [this.from, this.to] = windowOf(
      trace,
      state.time[0] ?? trace.kept[0],
      state.time[1] ?? trace.kept[1],
    );
    [this.first, this.count] = this.rowsOf(state.rows[0] ?? 0, state.rows[1] ?? this.all);
    /** Those in view. */
    this.rows = this.offered.slice(this.first, this.first + this.count);
    this.counters = this.byCpu
      ? []
      : state.counters.filter((at) => at < trace.counters.length).slice(-MAX_COUNTERS);

    const room = Math.max(40, height - STRIP - AXIS - COUNTER * this.counters.length - 4);
    const shown = this.byCpu ? trace.rows : this.rows.map((row) => trace.rows[row]);
    const depth = shown.reduce((deepest, row) => Math.max(deepest, row[4]), 1);
    const each = Math.floor(room / Math.max(1, this.count));
    this.lanes = clamp(
      Math.floor((each - 13) / LANE),
      0,
      Math.min(depth, Math.floor(256 / Math.max(1, this.count))),
    );
    const spare =
      this.lanes && trace.is_sampled && state.stacks === "on" && !this.byCpu
        ? each - LANE * this.lanes - 22
        : 0;
    this.stackLanes = clamp(Math.floor(spare / STACK_LANE), 0, MAX_STACK_LANES);
    /** The height of a row's regions and stacks, and that of its states above them. */
    this.below = LANE * this.lanes + (this.stackLanes && STACK_LANE * this.stackLanes + 3);
    this.shares = this.lanes ? Math.min(60, each - this.below - 5) : each - 1;
    this.rowHeight = this.lanes
      ? Math.min(each, this.shares + this.below + 28)
      : each >= 8
        ? each
        : room / this.count;
    this.isHeatMap = each < 8;
    // Thin bands for single threads would only be stripes, so many ranks get a band each.
    let ranks = 0;
    for (let at = 0; each < 4 && !this.byCpu && at < shown.length; at++)
      ranks += Number(at === 0 || shown[at][1] !== shown[at - 1][1]);
    this.bands = Math.min(ranks >= 16 ? ranks : this.count, MAX_BANDS, room);
    const gutter = width < 640 ? 116 : 150;
    /** @type {Box} */
    this.box = {
      x: gutter,
      y: STRIP + AXIS,
      width: Math.max(50, width - gutter - 12),
      height: this.rowHeight * this.count,
    };
    this.length = this.to - this.from;
  }

  /** @param {number} first @param {number} count */
  rowsOf(first, count) {
    return fit(first, count, 1, this.all);
  }

  /** What to ask the server for. */
  request() {
    const { from, to, bands, lanes } = this;
    const width = Math.min(4096, this.box.width);
    const columns = this.isHeatMap ? Math.ceil(width / 2) : width;
    return {
      from,
      to,
      rows: runs(this.rows),
      bands,
      lanes,
      stacks: this.stackLanes,
      width,
      columns,
      cpu: this.byCpu,
      counters: this.counters.join(),
    };
  }

  /** @param {number} time */
  x(time) {
    return this.box.x + ((time - this.from) / this.length) * this.box.width;
  }

  /** @param {number} x */
  time(x) {
    return clamp(
      Math.round(this.from + ((x - this.box.x) / this.box.width) * this.length),
      0,
      this.trace.end,
    );
  }

  /** A row that is not offered lies half way between two that are. @param {number} row */
  place(row) {
    let [low, high] = [0, this.all];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.offered[middle] < row) low = middle + 1;
      else high = middle;
    }
    return this.offered[low] === row ? low : low - 0.5;
  }

  /** @param {number} row */
  shows(row) {
    return this.rows[this.place(row) - this.first] === row;
  }

  /** @param {number} row */
  top(row) {
    return this.box.y + (this.place(row) - this.first) * this.rowHeight;
  }

  /** The height at which arrows and the critical path meet a row, or the edge that it lies beyond. @param {number} row */
  middle(row) {
    if (this.shows(row)) return this.top(row) + (this.lanes ? this.shares : this.rowHeight) / 2;
    const edge = clamp(Math.ceil(this.place(row)) - this.first, 0, this.count);
    return this.box.y + edge * this.rowHeight;
  }

  /** @param {number} y */
  row(y) {
    return /** @type {number | undefined} */ (
      this.rows[Math.floor((y - this.box.y) / this.rowHeight)]
    );
  }

  /** The first place and the number of the rows around one that share its node (level 0) or rank (1). @param {number} row @param {number} level */
  group(row, level) {
    const rows = this.byCpu ? this.trace.cpus : this.trace.rows;
    const shares = (/** @type {number} */ place) =>
      rows[this.offered[place]]?.[level] === rows[row][level];
    let [first, end] = [this.place(row), this.place(row) + 1];
    while (shares(first - 1)) first--;
    while (shares(end)) end++;
    return [first, end - first];
  }

  /** @param {number} row */
  name(row, isFolded = false) {
    return this.byCpu ? `CPU ${this.trace.cpus[row][1]}` : threadName(this.trace, row, isFolded);
  }

  /** @param {number} row */
  host(row) {
    return (this.byCpu ? this.trace.cpus : this.trace.rows)[row][0];
  }
}
