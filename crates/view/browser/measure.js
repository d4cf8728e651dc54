// node measure.js WEFT TRACE [no-selection]: the figures of `bench/view.rs`. It empties the
// trace's cache first.

import { readFileSync, rmSync } from "node:fs";
import { drawn, launch, newPage, serve } from "./support.js";

const [weft, trace, skipped] = process.argv.slice(2);
const browser = await launch();
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const seconds = (start) => `${((performance.now() - start) / 1e3).toFixed(2)} s`;

/** From starting the command until the timeline is drawn, and until the findings are there. */
async function open(title) {
  const { page } = await newPage(browser, "http:");
  // A browser that has just started, or has just made a page, is still busy with that.
  await pause(1_500);
  const start = performance.now();
  const { server, url } = await serve(weft, trace);
  await page.goto(`${url}#tab=timeline`);
  // A selector is polled ever more rarely, which would add up to half a second.
  const isDrawn = () => document.querySelector("canvas")?.ariaBusy === "false";
  await page.waitForFunction(isDrawn, null, { polling: 10 });
  const first = seconds(start);
  await page
    .locator("header")
    .getByText(/ events/)
    .waitFor({ timeout: 0 });
  console.log(`  ${title}: first picture ${first}, findings ${seconds(start)}`);
  await drawn(page);
  return { page, server, url };
}

/** In the page: from each key until the frame that it calls for is drawn. */
async function press(keys) {
  const [canvas, times] = [document.querySelector("canvas"), []];
  for (const key of keys) {
    const start = performance.now();
    dispatchEvent(new KeyboardEvent("keydown", { key }));
    if (canvas.ariaBusy === "false") continue;
    await new Promise((done) => {
      const observer = new MutationObserver(
        () => canvas.ariaBusy === "false" && done(observer.disconnect()),
      );
      observer.observe(canvas, { attributes: true });
    });
    times.push(performance.now() - start);
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done, 20)));
  }
  return times.sort((a, b) => a - b);
}

rmSync(`${trace}/cache`, { recursive: true, force: true });
const first = await open("without an index");
first.server.kill();
await first.page.close();
const { page, server, url } = await open("with its index");

// Through every scale of time, at every fourth scale of rows.
const sweep = `${"wd".repeat(20)}${"s".repeat(20)}`;
const times = await page.evaluate(press, [...`${sweep}eeee`.repeat(4)]);
const [median, worst] = [times[times.length >> 1], times.at(-1)].map(Math.round);
console.log(`  ${times.length} zooms and pans: median ${median} ms, worst ${worst} ms`);

if (skipped !== "no-selection") {
  await page.keyboard.press("0");
  const start = performance.now();
  const end = (await (await fetch(`${url}api/trace`)).json()).end;
  await page.evaluate(
    (hash) => (location.hash = hash),
    `tab=timeline&selection=${[0.5, 0.51].map((at) => Math.round(at * end))}`,
  );
  await page
    .getByRole("region", { name: "Selection" })
    .getByText("Efficiency")
    .waitFor({ timeout: 0 });
  console.log(`  figures for a hundredth of the run: ${seconds(start)}`);
}

const { processInfo } = await (
  await browser.newBrowserCDPSession()
).send("SystemInfo.getProcessInfo");
const peak = ({ id }) =>
  Number(readFileSync(`/proc/${id}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1]);
const peaks = processInfo.filter(({ type }) => type === "renderer").map(peak);
console.log(
  `  the page's process at its peak: ${Math.round((Math.max(...peaks) * 1024) / 1e6)} MB`,
);
server.kill();
await browser.close();
