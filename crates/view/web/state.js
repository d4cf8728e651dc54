// All that decides what is shown. It lives in the address, so a reload or a link gives the same view.

const DEFAULTS = {
  tab: "findings",
  theme: "",
  search: "",
  /** `cpu` for a row per processor. */
  by: "",
  /** The ranks and threads to show, such as `0-3,17.2`, or nothing for all. */
  only: "",
  /** The window and the selection: two times each, or none. */
  time: /** @type {number[]} */ ([]),
  selection: /** @type {number[]} */ ([]),
  /** The first and the number of those that are in view, or nothing for all. */
  rows: /** @type {number[]} */ ([]),
  /** The row and time that the details are about. */
  point: /** @type {number[]} */ ([]),
  /** The finding that is marked, if any. */
  finding: /** @type {number[]} */ ([]),
  counters: [0, 1],
  arrows: "on",
  path: "on",
};

/** @typedef {typeof DEFAULTS} State */

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULTS).map(([name, usual]) => {
    const text = given.get(name);
    if (text === null || typeof usual === "string") return [name, text ?? usual];
    const numbers = text.split(",").filter(Boolean).map(Number);
    return [
      name,
      numbers.every((number) => Number.isSafeInteger(number) && number >= 0) ? numbers : usual,
    ];
  });
  return /** @type {State} */ (Object.fromEntries(entries));
}

export const state = read();

function address() {
  const changed = Object.entries(state).filter(
    ([name, value]) => String(value) !== String(DEFAULTS[/** @type {keyof State} */ (name)]),
  );
  return `#${new URLSearchParams(changed.map(([name, value]) => [name, String(value)]))}`.replaceAll(
    "%2C",
    ",",
  );
}

let saving = 0;

/** @param {Partial<State>} changes @param {boolean} isStep whether the Back button undoes it */
export function update(changes, isStep = false) {
  clearTimeout(saving);
  if (isStep) history.replaceState(null, "", address());
  Object.assign(state, changes);
  // Browsers limit how often the address may change, and a drag would pass that.
  if (isStep) history.pushState(null, "", address());
  else saving = setTimeout(() => history.replaceState(null, "", address()), 100);
  dispatchEvent(new Event("statechange"));
}

addEventListener("popstate", () => update(read()));
