// Colours stay apart under the common kinds of colour blindness: the states differ in lightness as
// well as hue, and a region's colour comes from its name, so it is the same in each run of a program.

import { el } from "./dom.js";

export const STATES = ["Work", "MPI", "Runtime", "Waiting"];
export const STATE_COLOURS = ["#5b9fd6", "#f0d355", "#8fd9bd", "#d1512c"];
export const [WORK, MPI, RUNTIME, WAITING] = STATE_COLOURS;
export const MARK_LEVELS = ["Note", "Error", "Warning", "Hint"];
export const MARK_COLOURS = ["#7d8794", WAITING, "#e69f00", WORK];

/** Shades for the program's own regions, MPI calls and runtimes. All take black text. */
const SHADES = [
  [
    "#8ec1f0",
    "#c9b8f5",
    "#f2a9cf",
    "#d5e8fa",
    "#9a90e0",
    "#6fd0e6",
    "#f9deee",
    "#cf8fc4",
    "#a9b6c9",
    "#6aa3dc",
  ],
  ["#f0d355", "#e5a83c", "#f9eeae", "#c9b06a", "#f7c98f", "#d6d24f"],
  ["#8fd9bd", "#cdeedf", "#5cb899", "#b3d89a", "#9fbcb2", "#7fc27a"],
];

/** The MPI calls of each shade. The last is for all others. */
const MPI_CALLS = [
  /send/i,
  /reduce|gather|scatter|bcast|alltoall|scan/i,
  /wait|test/i,
  /init|final|comm_|file_/i,
  /recv|probe/i,
  /^/,
];

/** @param {string} kind a region's, as the report has it */
const familyOf = (kind) =>
  kind === "mpi" ? 1 : ["user", "task", "function", "mark"].includes(kind) ? 0 : 2;

/** @param {string} name */
function hash(name) {
  let sum = 0x811c9dc5;
  for (let at = 0; at < name.length; at++) sum = Math.imul(sum ^ name.charCodeAt(at), 0x01000193);
  return sum >>> 8;
}

/** The shade of each name that has one to itself, by family. @type {Map<string, number>[]} */
const claimed = SHADES.map(() => new Map());

/** Where two regions would share a shade and another is free, moves the later name there. @param {string[][]} regions each a name and a kind */
export function keepApart(regions) {
  for (const [name, kind] of regions.toSorted(([a], [b]) => Number(a > b) - Number(a < b))) {
    const [claims, { length }] = [claimed[familyOf(kind)], SHADES[familyOf(kind)]];
    if (claims.has(name) || claims.size === length) continue;
    let shade = hash(name) % length;
    while ([...claims.values()].includes(shade)) shade = (shade + 1) % length;
    claims.set(name, shade);
  }
}

/** @param {string} name @param {string} kind */
export function regionColour(name, kind) {
  const [claims, shades] = [claimed[familyOf(kind)], SHADES[familyOf(kind)]];
  if (kind === "mpi") return shades[MPI_CALLS.findIndex((calls) => calls.test(name))];
  return shades[claims.get(name) ?? hash(name) % shades.length];
}

/** @param {string} colour as `#rrggbb` */
export const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

/** The style sheet's colours, for drawing. */
export function theme() {
  const style = getComputedStyle(document.documentElement);
  const [page, panel, idle, line, ink, faint, accent] = [
    "page",
    "panel",
    "idle",
    "line",
    "ink",
    "faint",
    "accent",
  ].map((name) => style.getPropertyValue(`--${name}`));
  return { page, panel, idle, line, ink, faint, accent };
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
