// Draws the states of threads over time, and the axis above them.

import { STATES, STATE_COLOURS, channels, theme } from "./colours.js";
import { moment, percent } from "./words.js";

/** As in `query/states.rs`. */
const ZERO = 40;
const STEPS = 50;
const COLOURS = STATE_COLOURS.map(channels);

/** One canvas serves all frames: browsers are slow to free them. */
const heat = document.createElement("canvas");
/** @type {{frame?: Frame, image?: ImageData}} */
const latest = {};

/** One pixel for each band and column, in the mix of its states' colours. @param {Frame} frame */
function heatMap(frame) {
  if (latest.frame === frame) return heat;
  const [width, height] = [frame.bands[0].states.length / 4, frame.bands.length];
  if (latest.image?.width !== width || latest.image.height !== height) {
    latest.image = new ImageData(width, height);
    Object.assign(heat, { width, height });
  }
  const pixels = latest.image.data;
  frame.bands.forEach(({ states }, band) => {
    for (let at = 0, to = 4 * width * band; at < states.length; at += 4, to += 4) {
      let red = 0,
        green = 0,
        blue = 0,
        all = 0;
      for (let state = 0; state < 4; state++) {
        const share = states.charCodeAt(at + state) - ZERO;
        red += share * COLOURS[state][0];
        green += share * COLOURS[state][1];
        blue += share * COLOURS[state][2];
        all += share;
      }
      pixels[to] = red / all;
      pixels[to + 1] = green / all;
      pixels[to + 2] = blue / all;
      pixels[to + 3] = (255 * all) / (STEPS - 1);
    }
  });
  heat.getContext("2d")?.putImageData(latest.image, 0, 0);
  latest.frame = frame;
  return heat;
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
  pen.imageSmoothingEnabled = false;
  pen.drawImage(heatMap(frame), box.x, box.y, box.width, box.height);
}

/** Stacks each column's states by their shares. @param {Pen} pen @param {string} states @param {Box} box */
export function paintShares(pen, states, box) {
  const columns = states.length / 4;
  /** @param {number} column */
  const x = (column) => Math.round(box.x + (box.width * column) / columns);
  for (let column = 0, end = 1; column < columns; column = end++) {
    const own = states.slice(4 * column, 4 * column + 4);
    while (end < columns && states.startsWith(own, 4 * end)) end++;
    const shares = [0, 1, 2, 3].map((state) => own.charCodeAt(state) - ZERO);
    const all = shares[0] + shares[1] + shares[2] + shares[3];
    // Shares are rounded, which must not fray the edge of a full column.
    const scale = box.height / (all >= STEPS - 2 ? all : STEPS);
    let [sum, bottom] = [0, Math.round(box.y + box.height)];
    shares.forEach((share, state) => {
      if (share === 0) return;
      const top = Math.round(box.y + box.height - (sum += share) * scale);
      pen.fillStyle = STATE_COLOURS[state];
      pen.fillRect(x(column), top, x(end) - x(column), bottom - top);
      bottom = top;
    });
  }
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

/** Writes as much of a text as fits. @param {Pen} pen @param {string} text @param {number} x @param {number} y @param {number} room */
export function write(pen, text, x, y, room) {
  const whole = text.slice(0, 200);
  const width = pen.measureText(whole).width;
  const letters = Math.floor((whole.length * room) / width) - 2;
  if (width <= room) pen.fillText(whole, x, y);
  else if (letters > 2) pen.fillText(`${whole.slice(0, letters)}…`, x, y, room);
}
