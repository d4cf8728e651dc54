// Numbers in words, as the terminal's report has them.

/** @param {number} value */
const threeDigits = (value) => value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);

/** @type {[number, string][]} */
const TIME_UNITS = [
  [1, "s"],
  [1e-3, "ms"],
  [1e-6, "us"],
  [1e-9, "ns"],
];

/** @param {number} seconds */
const unitOf = (seconds) => TIME_UNITS.find(([size]) => seconds >= 0.9995 * size) ?? TIME_UNITS[3];

/** @param {number} seconds */
export function time(seconds) {
  const [length, sign] = [Math.abs(seconds), seconds < 0 ? "-" : ""];
  const [size, unit] = unitOf(length);
  const digits = unit === "ns" ? (length / size).toFixed(0) : threeDigits(length / size);
  return length > 0 ? `${sign}${digits} ${unit}` : "0";
}

/** @param {number} ns */
export const duration = (ns) => time(ns / 1e9);

/** A moment, with the digits to tell it from one `step` later. @param {number} ns @param {number} step */
export function moment(ns, step) {
  const [size, unit] = unitOf(Math.max(ns, step) / 1e9);
  const digits = Math.max(0, Math.ceil(Math.log10((size * 1e9) / Math.max(1, step)) - 1e-9));
  return ns === 0 ? "0" : `${(ns / 1e9 / size).toFixed(digits)} ${unit}`;
}

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** @param {number} size */
export function bytes(size) {
  const power = SIZE_UNITS.findIndex((unit, at) => size < 1000 * 1024 ** at || unit === "EiB");
  const scaled = size / 1024 ** power;
  return `${power === 0 || Number.isInteger(scaled) ? scaled.toFixed(0) : threeDigits(scaled)} ${SIZE_UNITS[power]}`;
}

/** The number that a cell of a table stands for, or NaN. @param {string} text */
export function figure(text) {
  const [, digits, unit = ""] =
    /^([+-]?[\d,.]+(?:e[+-]?\d+)?)%?(?: (\w+)(?:\/s)?)?$/.exec(text) ?? [];
  const size =
    TIME_UNITS.find((own) => own[1] === unit)?.[0] ?? (unit ? 1024 ** SIZE_UNITS.indexOf(unit) : 1);
  return size === 1 / 1024 ? NaN : Number(digits?.replaceAll(",", "")) * size;
}

/** A counter's value. @param {number} value @param {string} unit */
export const measure = (value, unit) =>
  /^(bytes?|B)(\/s)?$/i.test(unit) && value >= 0
    ? bytes(value) + (unit.endsWith("/s") ? "/s" : "")
    : amount(value);

/** @param {number} number */
export const count = (number) => String(Math.round(number)).replace(/\B(?=(\d{3})+$)/g, ",");

/** @param {number} number @param {string} noun */
export const plural = (number, noun) =>
  `${count(number)} ${noun}${number === 1 ? "" : noun.endsWith("ss") ? "es" : "s"}`;

/** @param {string} text */
export const capital = (text) => text.slice(0, 1).toUpperCase() + text.slice(1);

/** @param {number} share */
export const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.0095 ? 1 : 0)}%`;

/** In four digits. @param {number} value */
function amount(value) {
  const usual = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e12);
  return usual
    ? value.toLocaleString("en-US", { maximumSignificantDigits: 4 })
    : value.toExponential(3);
}

/** @param {string} noun @param {number} first @param {number} last */
export const span = (noun, first, last) =>
  first === last ? `${noun} ${first}` : `${noun}s ${first}–${last}`;

/** A function's name without the namespaces around its class. @param {string} name */
export const unqualified = (name) => name.replace(/^(\w+::)+(?=\w+::)/, "");

/** A region's name without what many share, for a box that is too narrow. @param {string} name */
export const brief = (name) => name.replace(/^(MPI_|omp |(\w+::)+)(?=.)/, "");
