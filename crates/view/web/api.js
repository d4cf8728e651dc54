// Asks the server.

/** @param {string} question @param {Record<string, string | number | boolean>} parameters */
export async function ask(question, parameters = {}) {
  const pairs = Object.entries(parameters).map(([name, value]) => [
    name,
    String(typeof value === "string" ? value : Math.round(Number(value))),
  ]);
  const response = await fetch(`api/${question}?${new URLSearchParams(pairs)}`).catch(() => {
    throw new Error(
      "The viewer does not answer. Check that weft view and the ssh tunnel still run.",
    );
  });
  if (!response.ok) throw new Error(`The viewer could not answer: ${await response.text()}`);
  dispatchEvent(new Event("answered"));
  return response.json();
}

/**
 * Runs `work` for one argument at a time. Of those that come meanwhile, only the last counts.
 * @template Argument
 * @param {(argument: Argument) => Promise<void>} work
 */
export function latestOnly(work) {
  /** @type {Argument[]} */
  let due = [];
  let busy = false;
  return async (/** @type {Argument} */ argument) => {
    due = [argument];
    if (busy) return;
    busy = true;
    try {
      while (due.length > 0) await work(due.splice(0)[0]);
    } finally {
      busy = false;
    }
  };
}
