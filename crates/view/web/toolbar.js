// The controls above the timeline, and the search.

import { ask } from "./api.js";
import { el, fill, toggle } from "./dom.js";
import { zoom } from "./gestures.js";
import { rowsNamed, runs } from "./rows.js";
import { state, update } from "./state.js";
import { plural } from "./words.js";

export class Toolbar {
  input = el("input", {
    type: "search",
    placeholder: "Search regions  /",
    ariaLabel: "Search regions",
  });
  ranks = el("input", {
    type: "search",
    className: "ranks",
    placeholder: "Ranks: 0-3,17.2",
    ariaLabel: "Ranks to show",
    title: "Show only these ranks. 17.2 is thread 2 of rank 17.",
  });
  matches = el("span", { className: "faint", role: "status" });
  controls = el("span");
  /** The row and start of the call that the search is at. @type {number[] | undefined} */
  found;
  shown = "";

  /** @param {import("./timeline.js").Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.input.oninput = () => update({ search: this.input.value });
    this.input.onkeydown = (event) => {
      if (event.key === "Enter") void this.step(event.shiftKey);
      if (event.key === "Escape") this.input.blur();
    };
    this.ranks.oninput = () => {
      const only = this.ranks.value;
      const isValid = !only.trim() || rowsNamed(timeline.trace, only).length > 0;
      this.ranks.ariaInvalid = String(!isValid);
      if (isValid) update({ only, rows: [] });
    };
    this.ranks.onkeydown = ({ key }) => {
      if (key === "Enter") this.ranks.blur();
    };
    /** @param {string} text @param {string} title @param {() => unknown} onclick */
    const button = (text, title, onclick) =>
      el("button", { title, ariaLabel: title, onclick }, text);
    this.controls.style.display = "contents";
    this.element = el(
      "div",
      { className: "toolbar" },
      button("+", "Zoom in", () => zoom(timeline.layout, 0.5)),
      button("−", "Zoom out", () => zoom(timeline.layout, 2)),
      button("All", "Show everything", () => update({ time: [], rows: [], only: "" }, true)),
      this.controls,
      this.ranks,
      this.input,
      button("‹", "Previous call", () => this.step(true)),
      button("›", "Next call", () => this.step(false)),
      this.matches,
    );
  }

  /** Goes to the next or previous call that matches, and round at the ends. @param {boolean} back */
  async step(back) {
    const { layout, trace } = this.timeline;
    const [row, time] = this.found ?? [0, back ? layout.to : layout.from];
    const rows = layout.byCpu ? `0-${trace.rows.length - 1}` : runs(layout.offered);
    const question = { text: state.search, rows, back, row };
    /** @type {[number, Call] | null} */
    const found =
      (await ask("search", { ...question, time })) ??
      (await ask("search", { ...question, time: back ? trace.end + 1 : 0 }));
    if (!found) return fill(this.matches, "No call matches");
    this.found = [found[0], found[1].start];
    this.timeline.reveal(found[0], found[1].start, found[1].end);
  }

  render() {
    const { trace } = this.timeline;
    this.ranks.hidden = state.by === "cpu" || trace.rows.length < 2;
    if (this.timeline.changed("only", state.only))
      Object.assign(this.ranks, { value: state.only, ariaInvalid: "false" });
    const wanted = [state.by, state.arrows, state.path, state.counters, state.search].join("|");
    if (wanted === this.shown) return;
    [this.shown, this.found, this.input.value] = [wanted, undefined, state.search];
    const names = new Set(
      trace.regions
        .slice(2)
        .map(([name]) => name)
        .filter((name) => name.toLowerCase().includes(state.search.toLowerCase())),
    );
    fill(
      this.matches,
      state.search && (names.size ? plural(names.size, "region") : "No region matches"),
    );

    const options = trace.counters.map(([name], at) =>
      el("option", {}, `${state.counters.includes(at) ? "✓" : "\u2003"} ${name.slice(0, 60)}`),
    );
    const counters = el(
      "select",
      { ariaLabel: "Counters" },
      el("option", {}, "Counters"),
      ...options,
    );
    counters.style.width = "100px";
    counters.onchange = () => {
      const at = counters.selectedIndex - 1;
      update({
        counters: state.counters.includes(at)
          ? state.counters.filter((other) => other !== at)
          : [...state.counters, at].slice(-4),
      });
    };
    /** @param {string} text @param {"arrows" | "path"} name */
    const layer = (text, name) =>
      toggle(text, state[name] === "on", () =>
        update({ [name]: state[name] === "on" ? "off" : "on" }),
      );
    const byCpu = state.by === "cpu";
    fill(
      this.controls,
      toggle("By CPU", byCpu, () => update({ by: byCpu ? "" : "cpu", rows: [] }, true)),
      ...(byCpu
        ? []
        : [
            layer("Arrows", "arrows"),
            layer("Critical path", "path"),
            options.length > 0 && counters,
          ]),
    );
  }
}
