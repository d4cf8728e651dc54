// What every page has around its parts: the heading, and a way to rebuild them that keeps the keyboard's place.

import { setTheme, themeButton } from "./colours.js";
import { el, fill, tooltip } from "./dom.js";
import { state, update } from "./state.js";

const CONTROLS = "button, input, select, a, [tabindex]";

/** What a control is known by. @param {Element} control */
const nameOf = (control) =>
  [
    control.closest("section")?.ariaLabel,
    control.id || control.ariaLabel || control.textContent,
  ].join();

/** Runs `rebuild`, and gives the focus to the control that took the place of the one that had it. @param {() => void} rebuild */
function keepingFocus(rebuild) {
  const before = document.activeElement;
  if (!before || before === document.body) return rebuild();
  const [name, title] = [nameOf(before), before.closest("section")?.ariaLabel];
  const all = () => [
    .../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(CONTROLS)),
  ];
  const alike = () =>
    all().filter((control) => nameOf(control) === name && !control.closest("[hidden]"));
  const nth = alike().findIndex((control) => control === before);
  rebuild();
  if (document.activeElement === before && !before.closest("[hidden]")) return;
  const heir =
    alike()[nth] ??
    all().findLast((control) => title && control.closest("section")?.ariaLabel === title) ??
    all().find((control) => control.matches("main, .stage canvas") && control.offsetParent);
  heir?.focus({ preventScroll: true });
}

/** @param {string} name @param {string} facts @param {string} command */
export function heading(name, facts, command = "") {
  document.title = `${name} · weft`;
  const button = Object.assign(
    themeButton((theme) => update({ theme })),
    { id: "theme" },
  );
  const words = [facts, command].filter(Boolean).join(" · ");
  return el(
    "header",
    {},
    el("h1", {}, name),
    el("span", { className: "faint", title: words }, words),
    button,
  );
}

/** @param {string[]} texts */
export const notices = (texts) =>
  el(
    "div",
    { className: "notices", role: "status" },
    ...texts.map((text) => el("p", { className: "notice" }, text)),
  );

/** Calls `render` now, and whenever the state, the window's width or the system's theme changes. @param {() => void} render */
export function follow(render) {
  const run = () => {
    setTheme(state.theme);
    keepingFocus(render);
  };
  let width = innerWidth;
  addEventListener("statechange", run);
  addEventListener("resize", () => width !== (width = innerWidth) && run());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", run);
  run();
}

/** A page that holds all its data. @param {() => import("./dom.js").Child[]} parts */
export const showPage = (parts) =>
  follow(() => {
    tooltip();
    fill(document.body, ...parts());
  });

export const embedded = () => JSON.parse(document.getElementById("data")?.textContent ?? "");
