// Starts `weft view` and Chromium, for the tests and the benchmark.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { chromium } from "playwright-core";

export function launch() {
  const onPath = process.env.PATH.split(":").map((folder) => `${folder}/chromium`);
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert(executablePath, "there is no chromium on PATH. 'make setup' installs it.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** A page that notes every error, and every request that is not to `origin`. */
export async function newPage(browser, origin, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 }, ...options });
  page.setDefaultTimeout(60_000);
  const problems = [];
  page.on(
    "console",
    (message) => ["error", "warning"].includes(message.type()) && problems.push(message.text()),
  );
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("request", (request) => {
    if (![origin, "data:"].some((start) => request.url().startsWith(start)))
      problems.push(request.url());
  });
  return { page, problems };
}

export function serve(weft, trace) {
  const server = spawn(weft, ["view", "--no-open", trace], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  process.on("exit", () => server.kill());
  return new Promise((resolve, reject) => {
    server.on("exit", () => reject(new Error("weft view ended")));
    server.stdout.once("data", (text) =>
      resolve({ server, url: String(text).match(/http:\S+/)[0] }),
    );
  });
}

export const report = (weft, ...words) =>
  JSON.parse(execFileSync(weft, ["report", "--json", ...words], { maxBuffer: 1 << 30 }));

export const drawn = (page) => page.waitForSelector('canvas[aria-busy="false"]');

export const tab = (page, name) => page.locator("nav").getByText(name, { exact: true }).click();
