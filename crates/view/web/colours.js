// Colours stay apart under the common kinds of colour blindness: the states differ in lightness as
// well as hue, and a region's colour depends on its name alone, so it is the same in every run.

import { el } from "./dom.js";

export const STATES = ["Work", "MPI", "Runtime", "Waiting"];
export const STATE_COLOURS = ["#5b9fd6", "#f0d355", "#8fd9bd", "#c8431b"];
export const [WORK, MPI, RUNTIME, WAITING] = STATE_COLOURS;
export const MARK_LEVELS = ["Note", "Error", "Warning", "Hint"];
export const MARK_COLOURS = ["#7d8794", WAITING, "#e69f00", WORK];

/** Shades for the regions of work, MPI and runtimes. All take black text. */
const SHADES = [
  [
    "#9cc7ee",
    "#b9b2ea",
    "#e3b3d6",
    "#7fb2e3",
    "#c6dff5",
    "#a39bdb",
    "#d79ac2",
    "#8fd0e8",
    "#d8cdf2",
    "#b0bfd4",
  ],
  ["#f0d355", "#e9b949", "#f6e58d", "#dcc06e", "#f3c577"],
  ["#8fd9bd", "#b9e6d3", "#6fc4a6", "#a9d3a4"],
];

/** @param {string} name @param {number} family an index into `STATES` */
export function regionColour(name, family) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < name.length; at++) hash = Math.imul(hash ^ name.charCodeAt(at), 0x01000193);
  return SHADES[family][(hash >>> 8) % SHADES[family].length];
}

/** @param {string} kind a region's, as the report has it */
export const familyOf = (kind) =>
  kind === "mpi" ? 1 : ["user", "task", "function", "mark"].includes(kind) ? 0 : 2;

/** @param {string} colour as `#rrggbb` */
export const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

/** The style sheet's colours, for drawing. */
export function theme() {
  const style = getComputedStyle(document.documentElement);
  const [page, panel, line, ink, faint, accent] = [
    "page",
    "panel",
    "line",
    "ink",
    "faint",
    "accent",
  ].map((name) => style.getPropertyValue(`--${name}`));
  return { page, panel, line, ink, faint, accent };
}

/** @param {string} choice `light`, `dark`, or anything else for the system's */
export function setTheme(choice) {
  const dark =
    choice === "dark" || (choice !== "light" && matchMedia("(prefers-color-scheme: dark)").matches);
  document.documentElement.dataset.theme = dark ? "dark" : "light";
}

/** @param {(choice: string) => void} choose */
export function themeButton(choose) {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  return el("button", { onclick: () => choose(other) }, other === "dark" ? "Dark" : "Light");
}
