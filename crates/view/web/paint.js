// Draws the states of threads over time, and the axis above them.

import { STATES, STATE_COLOURS, channels, theme } from "./colours.js";
import { moment, percent } from "./words.js";

/** As in `index/states.rs`. */
const ZERO = 40;
const STEPS = 50;
const COLOURS = STATE_COLOURS.map(channels);
const PIXELS = new Int32Array(
  Uint8Array.from(COLOURS.flatMap((colour) => [...colour, 255])).buffer,
);

/** Spells out the runs of equal columns in a frame's states. @param {Frame} frame */
export function unpack(frame) {
  /** @type {(all: string, column: string, runs: string) => string} */
  const spell = (_, column, runs) => {
    let count = 1;
    for (let at = 0; at < runs.length; at++) count += runs.charCodeAt(at) - 96;
    return column.repeat(count);
  };
  for (const band of frame.bands) band.states = band.states.replace(/([^a-z]{4})([a-z]+)/g, spell);
  return frame;
}

/** An image that is worked out pixel by pixel, which costs far less than as many rectangles. */
export class Sheet {
  canvas = document.createElement("canvas");
  image = new ImageData(1, 1);
  /** @type {unknown} */ source;

  /**
   * Has `draw` fill it, unless it shows that source at that size already.
   * @param {unknown} source @param {number} width @param {number} height @param {(bytes: Uint8ClampedArray) => void} draw
   */
  showing(source, width, height, draw) {
    if (this.image.width !== width || this.image.height !== height) {
      [this.image, this.source] = [new ImageData(width, height), undefined];
      Object.assign(this.canvas, { width, height });
    }
    if (this.source !== source) {
      this.source = source;
      draw(this.image.data);
      this.canvas.getContext("2d")?.putImageData(this.image, 0, 0);
    }
    return this.canvas;
  }
}

/** These serve all frames: browsers are slow to free a canvas. */
const [heat, stacks] = [new Sheet(), new Sheet()];

/** A pixel for each column, in the mix of its states' colours. @param {string} states @param {Uint8ClampedArray} bytes @param {number} to */
function mix(states, bytes, to) {
  const [work, mpi, runtime, waiting] = COLOURS;
  for (let at = 0; at < states.length; at += 4, to += 4) {
    const a = states.charCodeAt(at) - ZERO;
    const b = states.charCodeAt(at + 1) - ZERO;
    const c = states.charCodeAt(at + 2) - ZERO;
    const d = states.charCodeAt(at + 3) - ZERO;
    const scale = 1 / (a + b + c + d + 1e-9);
    for (let part = 0; part < 3; part++)
      bytes[to + part] =
        (a * work[part] + b * mpi[part] + c * runtime[part] + d * waiting[part]) * scale;
    bytes[to + 3] = (a + b + c + d) * (255 / (STEPS - 1));
  }
}

/** Each column's states from the bottom up, in rows of pixels that end at `end`. @param {string} states @param {Int32Array} pixels @param {number} end @param {number} height */
function stack(states, pixels, end, height) {
  const columns = states.length >> 2;
  for (let column = 0; column < columns; column++) {
    let all = -4 * ZERO;
    for (let state = 0; state < 4; state++) all += states.charCodeAt(4 * column + state);
    // Shares are rounded, which must not fray the edge of a full column.
    const scale = height / (all >= STEPS - 2 ? all : STEPS);
    for (let state = 0, sum = 0, y = 0, to = end - columns + column; state < 4; state++) {
      sum += states.charCodeAt(4 * column + state) - ZERO;
      const pixel = PIXELS[state];
      for (const top = (sum * scale + 0.5) | 0; y < top; y++, to -= columns) pixels[to] = pixel;
    }
  }
}

/** The states of all bands together. @param {Frame} frame */
export function meanStates({ bands, count }) {
  const sums = new Float64Array(bands[0].states.length);
  bands.forEach(({ states }, band) => {
    const rows =
      Math.floor(((band + 1) * count) / bands.length) - Math.floor((band * count) / bands.length);
    for (let at = 0; at < sums.length; at++) sums[at] += rows * states.charCodeAt(at);
  });
  return String.fromCharCode(...sums.map((sum) => Math.round(sum / count)));
}

/** @param {Pen} pen @param {Frame} frame @param {Box} box */
export function paintHeat(pen, frame, box) {
  const [{ bands }, size] = [frame, frame.bands[0].states.length];
  const image = heat.showing(bands, size / 4, bands.length, (bytes) =>
    bands.forEach(({ states }, band) => mix(states, bytes, band * size)),
  );
  pen.imageSmoothingEnabled = false;
  pen.drawImage(image, box.x, box.y, box.width, box.height);
}

/**
 * Stacks each column's states by their shares. Each band fills the box, from its own `top`.
 * @param {Pen} pen @param {{states: string}[]} bands @param {Omit<Box, "y">} box @param {(band: number) => number} top
 */
export function paintShares(pen, bands, { x, width, height }, top, sheet = stacks) {
  const columns = bands[0].states.length / 4;
  const image = sheet.showing(bands, columns, height * bands.length, ({ buffer }) => {
    const pixels = new Int32Array(buffer).fill(0);
    bands.forEach(({ states }, band) =>
      stack(states, pixels, (band + 1) * height * columns, height),
    );
  });
  pen.imageSmoothingEnabled = false;
  bands.forEach((_, band) =>
    pen.drawImage(image, 0, band * height, columns, height, x, top(band), width, height),
  );
}

/** @param {string} states @param {number} along from 0 to 1 */
export function describeShares(states, along) {
  const at = 4 * Math.floor((along * states.length) / 4);
  const shares = STATES.map((name, state) => ({
    name,
    share: (states.charCodeAt(at + state) - ZERO) / STEPS,
  }));
  const words = shares
    .filter(({ share }) => share > 0)
    .map(({ name, share }) => `${name} ${percent(share)}`);
  return words.join(", ") || "Idle, or not recorded";
}

/** @param {Pen} pen @param {number} from @param {number} to @param {Box} box */
export function paintAxis(pen, from, to, box) {
  const least = Math.max(1, ((to - from) * 100) / box.width);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const { faint } = theme();
  pen.fillStyle = faint;
  for (let tick = Math.ceil(from / step); tick * step < to; tick++) {
    const x = Math.round(box.x + ((tick * step - from) / (to - from)) * box.width);
    const text = moment(tick * step, step);
    pen.fillRect(x, box.y + 4, 1, box.height - 4);
    if (x + 4 + pen.measureText(text).width < box.x + box.width)
      pen.fillText(text, x + 4, box.y + box.height / 2);
  }
}

/**
 * Writes as much of a text as fits, or else of a shorter one.
 * @param {Pen} pen @param {string} text @param {number} x @param {number} y @param {number} room
 */
export function write(pen, text, x, y, room, shorter = text) {
  const whole = text.slice(0, 200);
  const width = pen.measureText(whole).width;
  const letters = Math.floor((whole.length * room) / width) - 2;
  if (width <= room) pen.fillText(whole, x, y);
  else if (shorter !== text) write(pen, shorter, x, y, room);
  else if (letters > 2) pen.fillText(`${whole.slice(0, letters)}…`, x, y, room);
}
