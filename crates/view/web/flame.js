// A flame graph, with callers above what they call. A click widens one box to the whole width.

import { regionColour } from "./colours.js";
import { el, fill, styled, tooltip } from "./dom.js";
import { percent, time, unqualified } from "./words.js";

const ROW = 20;
const THINNEST = 0.001;

/** @param {Flame[]} flames depth first */
export function flameGraph(flames) {
  // Where the next box of each depth starts.
  const next = [0];
  const boxes = flames.map(([depth, name, kind, seconds]) => {
    const start = next[depth];
    next[depth] += seconds;
    next[depth + 1] = start;
    return { depth: depth + 1, name, colour: regionColour(name, kind), start, seconds };
  });
  const all = { depth: 0, name: "All", colour: "#c9ced6", start: 0, seconds: next[0] };
  const holder = el("div", { className: "flame", onpointerleave: () => tooltip() });

  /** @param {typeof all} focus */
  function show(focus) {
    let deepest = 0;
    const buttons = [all, ...boxes].map((box) => {
      const left = Math.max(0, (box.start - focus.start) / focus.seconds);
      const width = Math.min(1, (box.start + box.seconds - focus.start) / focus.seconds) - left;
      if (width < THINNEST) return null;
      deepest = Math.max(deepest, box.depth);
      const text = `${box.name}\n${time(box.seconds)}, ${percent(box.seconds / all.seconds)} of all`;
      const button = el(
        "button",
        {
          ariaLabel: text,
          onclick: () => show(box),
          onpointermove: (event) => tooltip(event, text),
        },
        width > 0.015 && (width * 160 > box.name.length ? box.name : unqualified(box.name)),
      );
      const opacity = box.depth < focus.depth ? "0.55" : "1";
      return styled(button, {
        left: `${100 * left}%`,
        width: `${100 * width}%`,
        top: `${ROW * box.depth}px`,
        background: box.colour,
        opacity,
      });
    });
    fill(styled(holder, { height: `${ROW * (deepest + 1)}px` }), ...buttons);
  }
  show(all);
  return holder;
}
