// node firefox.js WEFT TRACE: the main path in Firefox, on a run of `uneven.c`. Playwright drives only
// its own build of that browser, so this goes through WebDriver BiDi.

import assert from "node:assert/strict";
import puppeteer from "puppeteer-core";
import { percent } from "../web/words.js";
import { binary, report, serve } from "./support.js";

const [weft, trace] = process.argv.slice(2);
const executablePath = binary("FIREFOX", "firefox-esr", "firefox");
const [browser, { server, url }] = await Promise.all([
  // Firefox 140 lacks a command that Puppeteer's viewport needs.
  puppeteer.launch({ browser: "firefox", executablePath, timeout: 120_000, defaultViewport: null }),
  serve(weft, trace),
]);
const [page, problems] = [await browser.newPage(), []];
page.setDefaultTimeout(60_000);
page.on("pageerror", (error) => problems.push(String(error)));

// The page allows no script but its own, which rules out Puppeteer's ways of waiting.
async function sees(selector, text = "", click = false) {
  const look = (selector, text, click) => {
    const found = [...document.querySelectorAll(selector)].find((own) =>
      own.textContent.includes(text),
    );
    if (click) found?.click();
    return Boolean(found);
  };
  for (const end = Date.now() + 60_000; !(await page.evaluate(look, selector, text, click));) {
    assert(Date.now() < end, `no ${selector} has "${text}"`);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}
const click = (text, selector = "button") => sees(selector, text, true);

try {
  await page.goto(url);
  await sees(".factor", percent(report(weft, trace).efficiency.parallel));
  await click("Show a typical case");
  await sees('canvas[aria-busy="false"]');
  await sees("aside mark", "MPI_Recv(");
  await click("Go to the cause");
  await sees("aside mark", "sum +=");
  await click("uneven.c:", "aside p[title] button");
  await sees(".listing [aria-current]", "sum +=");
  await page.reload();
  await sees(".listing [aria-current]", "sum +=");
  await page.keyboard.type("/MPI_Send");
  await page.keyboard.press("Enter");
  await sees("aside mark", "MPI_Send(");
  for (const title of [
    "Call tree",
    "Flame graph",
    "Efficiency",
    "Steps",
    "Messages",
    "Threads",
    "Memory",
    "What if",
  ]) {
    await click(title, "nav button");
    await sees("main section");
  }
  await click("Predict");
  await sees(".verdict", "saves");
  assert.deepEqual(problems, []);
} catch (error) {
  console.error(page.url(), problems, await page.evaluate(() => document.body.innerText));
  throw error;
} finally {
  server.kill();
  await browser.close();
}
