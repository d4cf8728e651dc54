// What the server sends. `digest/` makes the report, `api.rs` the trace, and `query/` the rest.
// Times are nanoseconds, unless their name ends in `_s` or is `seconds`.

interface Summary {
  name: string;
  command: string;
  state: "running" | "cut_short" | "finished";
  ranks: number;
  has_ranks: boolean;
  threads: number;
  end: number;
  /** Whether the nodes' clocks have yet to be corrected. */
  unaligned: boolean;
  /** The time for which all ranks have their events. */
  kept: [from: number, to: number];
}
interface Trace extends Summary {
  /** Only the threads of a process that was cut short have `lastSeen`. */
  rows: [
    host: string,
    rank: number,
    thread: number,
    name: string | null,
    depth: number,
    lastSeen: number | null,
  ][];
  is_sampled: boolean;
  /** Of the overview. */
  bands: number;
  cpus: [host: string, number: number][];
  regions: [name: string, kind: string][];
  counters: [name: string, unit: string][];
}
interface Status {
  stage: "indexing" | "analysing" | "ready";
  /** What is under way, and how much of it is done. */
  step: string;
  share: number;
  error: string | null;
}

interface Table<Row> {
  total: number;
  rows: Row[];
}
/** As the text report has it. The first heading is the title. */
interface TextTable extends Table<string[]> {
  /** That of its section. */
  key: string;
  columns: [heading: string, isLeft: boolean][];
}
type Bars = Table<[name: string, parts: number[]]>;
interface Factors {
  parallel: number;
  load_balance: number;
  communication: number;
}
/** What a thread does at a time. The label is the name with its site. */
interface Doing {
  row: number;
  time: number;
  name: string;
  label: string;
}
interface Stretch extends Doing {
  start: number;
  end: number;
}
interface Instance {
  row: number;
  start: number;
  end: number;
  time: number;
  cause: Doing | null;
}
interface Finding {
  kind: string;
  text: string;
  advice: string;
  gain_s: number | null;
  is_bound: boolean;
  command: string | null;
  whatif: string[];
  /** Those that its text holds. */
  names: string[];
}
interface OpenCall {
  row: number;
  rank: number;
  start: number;
  end: number;
  call: string;
  needs: string;
  awaited: number[];
  is_stuck: boolean;
}
interface Stuck {
  diagnosis: string[];
  calls: OpenCall[];
}
type Flame = [depth: number, name: string, kind: string, seconds: number];
interface Step {
  /** The steps that the bar stands for, and those of them whose figures it has. */
  group: [number, number];
  first: number;
  last: number;
  start: number;
  end: number;
  step_s: number;
  work_s: number;
  imbalance_s: number;
  busiest: number;
}

interface Steps {
  text: string;
  unit: string;
  bars: Step[];
}

interface Digest {
  complete: boolean;
  warnings: string[];
  notes: string[];
  headline: string;
  usage: string | null;
  ranks: number;
  rank_noun: string;
  thread_runtime: string;
  has_mpi: boolean;
  events: number;
  start_s: number;
  elapsed_s: number;
  total_s: number;
  job_s: number | null;
  run_s: number;
  findings: Finding[];
  /** By finding. */
  instances?: (Instance | null)[];
  /** Only the whole run's digest has it. */
  stuck?: Stuck | null;
  steps: Steps | null;
  efficiency: Factors & {
    serialisation: number | null;
    transfer: number | null;
    on_cpu: number;
    mpi: Factors;
    openmp: Factors;
    offload?: number;
    device?: Factors & { orchestration: number };
  };
  /** The headings of the classes of time, in the order of every list of times. */
  classes: string[];
  tree: [depth: number, name: string, share: number, times: number[]][];
  regions: [name: string, kind: string][];
  scalable: string[];
  /** Why each picture is empty, if it is. */
  absent: Record<"messages" | "samples" | "files" | "devices" | "memory" | "steps", string>;
  bars: Record<"threads" | "files" | "devices" | "kernels" | "sizes", Bars> & {
    memory: Table<{
      rank: number;
      peak_bytes: number;
      readings: [seconds: number, bytes: number][];
    }>;
  };
  balance: { first: number; last: number; busiest: number; seconds: number[] }[];
  balance_by: string;
  matrix: {
    ranks: number;
    group: number;
    cells: [from: number, to: number, count: number, bytes: number][];
  };
  call_paths: Flame[];
  stacks: Flame[];
  tables: TextTable[];
}
interface Comparison {
  runs: (Pick<Digest, "headline" | "run_s" | "findings" | "steps"> & {
    name: string;
    times: number[];
  })[];
  classes: string[];
  verdict: string;
  limits: string | null;
  is_per_step: boolean;
  warnings: string[];
  tables: TextTable[];
  is_sampled: boolean;
  flames: [depth: number, name: string, a_s: number, b_s: number][];
}
interface Prediction {
  error?: string;
  elapsed_s: number;
  predicted_s: number;
  gain_s: number;
  is_whole_job: boolean;
  run_s: number;
  doubt: string | null;
  warnings: string[];
}
interface TimeByLine {
  error?: string;
  total_s: number;
  files: { path: string; own_s: number; lines: [line: number, own_s: number, times: number[]][] }[];
}
interface Found {
  regions: number[];
  region_names: number;
  functions: string[];
  is_sampled: boolean;
  source: { file: string; line: number } | null;
  file: string | null;
  steps: [start: number, end: number] | null;
}

interface Arrow {
  start: number;
  end: number;
  bytes: number;
  from: number;
  to: number;
  tag: number;
  comm: number | string | null;
  launch?: boolean;
}
interface Frame {
  from: number;
  to: number;
  width: number;
  count: number;
  /** A lane has the left, right, region and cover of each box. Places are in eighths of a pixel. */
  bands: { states: string; lanes: number[][] }[];
  arrows: Arrow[];
  hidden_arrows: number;
  path: [left: number, right: number, row: number][];
  marks: [x: number, row: number, level: number][];
  functions: [left: number, right: number, row: number, name: string][];
  stacks: {
    boxes: [row: number, lane: number, left: number, right: number, name: number][];
    names: string[];
  };
  counters: ([least: number, most: number] | null)[][];
}
interface Overview {
  frame: Frame;
  /** By band. */
  labels: string[];
}
/** A frame of the timeline, with the rows that it was asked for. */
type Picture = Frame & { rows: number[] };
interface Call {
  region: number;
  start: number;
  end: number;
}
interface Point {
  row: number;
  time: number;
  stack: Call[];
  doing: string;
  wait: {
    start: number;
    end: number;
    pattern: string;
    awaited: number | null;
    cause: Doing | null;
  } | null;
  /** The nearest sample's functions, outermost first. */
  sampled: string[];
  arrows: Arrow[];
  marks: { time: number; level: number; name: string; text: string }[];
}
interface Details extends Point {
  source: Excerpt | null;
  /** The stretch of the critical path that it is on, between its neighbours. */
  critical: (Stretch | null)[] | null;
}
interface ArrowDetails extends Arrow {
  ends: Doing[];
  source: Excerpt | null;
}
interface Source {
  file: string;
  first: number;
  lines: string[];
  total: number;
  error?: string;
}
interface Excerpt extends Source {
  site: string;
  line: number;
}

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}
type Pen = CanvasRenderingContext2D;
