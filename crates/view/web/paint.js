// Draws the states of threads over time, and the axis above them.

import { STATES, STATE_COLOURS, channels, theme } from "./colours.js";
import { moment, percent } from "./words.js";

/** As in `index/states.rs`. */
const ZERO = 40;
const STEPS = 50;
const RUN = 97;
const MAX_COLUMNS = 4_096;
const MAX_PIXEL_ROWS = 2_048;
const COLOURS = STATE_COLOURS.map(channels);
const PIXELS = new Int32Array(
  Uint8Array.from(COLOURS.flatMap((colour) => [...colour, 255])).buffer,
);

/** One buffer serves all bands, so that a frame leaves little garbage. */
const spelled = new Uint8Array(4 * MAX_COLUMNS);

/** A band's four shares for each column, with its runs spelled out. They hold until the next call. @param {string} states */
function sharesOf(states) {
  let length = 0;
  for (let at = 0; at < states.length; at++) {
    const code = states.charCodeAt(at);
    if (code < RUN) spelled[length++] = code - ZERO;
    else
      for (const end = length + 4 * (code - RUN + 1); length < end; length++)
        spelled[length] = spelled[length - 4];
  }
  return spelled.subarray(0, length);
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

/** A pixel for each column, in the mix of its states' colours. @param {Uint8Array} shares @param {Uint8ClampedArray} bytes @param {number} to */
function mix(shares, bytes, to) {
  const [work, mpi, runtime, waiting] = COLOURS;
  for (let at = 0; at < shares.length; at += 4, to += 4) {
    const a = shares[at],
      b = shares[at + 1],
      c = shares[at + 2],
      d = shares[at + 3];
    const all = a + b + c + d;
    for (let part = 0; part < 3 && all > 0; part++)
      bytes[to + part] =
        ((a * work[part] + b * mpi[part] + c * runtime[part] + d * waiting[part]) / all) | 0;
    bytes[to + 3] = ((255 * all) / (STEPS - 1)) | 0;
  }
}

/** Each column's states from the bottom up, in rows of pixels that end at `end`. @param {Uint8Array} shares @param {Int32Array} pixels @param {number} end @param {number} height */
function stack(shares, pixels, end, height) {
  const columns = shares.length >> 2;
  for (let column = 0; column < columns; column++) {
    let all = 0;
    for (let state = 0; state < 4; state++) all += shares[4 * column + state];
    // Shares are rounded, which must not fray the edge of a full column.
    const scale = height / (all >= STEPS - 2 ? all : STEPS);
    for (let state = 0, sum = 0, y = 0, to = end - columns + column; state < 4; state++) {
      sum += shares[4 * column + state];
      const pixel = PIXELS[state];
      for (const top = (sum * scale + 0.5) | 0; y < top; y++, to -= columns) pixels[to] = pixel;
    }
  }
}

/** The states of all bands together. @param {Frame} frame */
export function meanStates({ bands, count }) {
  const sums = new Float64Array(sharesOf(bands[0].states).length);
  bands.forEach(({ states }, band) => {
    const rows =
      Math.floor(((band + 1) * count) / bands.length) - Math.floor((band * count) / bands.length);
    const shares = sharesOf(states);
    for (let at = 0; at < sums.length; at++) sums[at] += rows * shares[at];
  });
  return String.fromCharCode(...sums.map((sum) => ZERO + Math.round(sum / count)));
}

/** @param {Pen} pen @param {Frame} frame @param {Box} box */
export function paintHeat(pen, frame, box) {
  const [{ bands }, size] = [frame, sharesOf(frame.bands[0].states).length];
  const image = heat.showing(bands, size / 4, bands.length, (bytes) =>
    bands.forEach(({ states }, band) => mix(sharesOf(states), bytes, band * size)),
  );
  pen.imageSmoothingEnabled = false;
  pen.drawImage(image, box.x, box.y, box.width, box.height);
}

/**
 * Stacks each column's states by their shares. Each band fills the box, from its own `top`.
 * @param {Pen} pen @param {{states: string}[]} bands @param {Omit<Box, "y">} box @param {(band: number) => number} top
 */
export function paintShares(pen, bands, { x, width, height }, top, sheet = stacks) {
  const columns = sharesOf(bands[0].states).length / 4;
  // A frame of many rows may be stretched over a few, while the next is on its way.
  const rows = Math.min(height, Math.ceil(MAX_PIXEL_ROWS / bands.length));
  const image = sheet.showing(bands, columns, rows * bands.length, ({ buffer }) => {
    const pixels = new Int32Array(buffer).fill(0);
    bands.forEach(({ states }, band) =>
      stack(sharesOf(states), pixels, (band + 1) * rows * columns, rows),
    );
  });
  pen.imageSmoothingEnabled = false;
  bands.forEach((_, band) =>
    pen.drawImage(image, 0, band * rows, columns, rows, x, top(band), width, height),
  );
}

/** @param {string} states @param {number} along from 0 to 1 */
export function describeShares(states, along) {
  const all = sharesOf(states);
  const at = 4 * Math.floor((along * all.length) / 4);
  const shares = STATES.map((name, state) => ({
    name,
    share: all[at + state] / STEPS,
  }));
  const words = shares
    .filter(({ share }) => share > 0)
    .map(({ name, share }) => `${name} ${percent(share)}`);
  return words.join(", ") || "Idle, asleep or not recorded";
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
