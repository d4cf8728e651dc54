// Generated runs of many ranks, whose figures are the same every time.

import assert from "node:assert/strict";
import { percent, time } from "../../web/words.js";
import { checkEfficiency, checkTabs, rowsOf } from "../figures.js";
import { drawn, report, tab } from "../support.js";
import {
  button,
  enter,
  json,
  numbers,
  openFile,
  others,
  page,
  picture,
  problems,
  region,
  search,
  sees,
  showsAgain,
  trace,
  truth,
  url,
  weft,
} from "../visit.js";

/** The name of the row at some height. */
async function named(y, rank) {
  await drawn(page);
  const box = await page.locator("canvas").boundingBox();
  await page.mouse.move(box.x + 60, box.y + y);
  await page.getByRole("tooltip").getByText(`rank ${rank} on node`).waitFor();
}

/** 48 ranks on four nodes, of which 5 is slow. */
export async function choices() {
  await checkTabs(truth);
  await tab(page, "Efficiency");
  assert.equal((await rowsOf("Causes of waiting"))[0]["on ranks"], "5");

  await tab(page, "Timeline");
  const whole = await picture();
  await button("By CPU").click();
  await button("By CPU").click();
  await showsAgain(whole);
  await enter("Ranks to show", "0-63.0");
  await showsAgain(whole);
  await enter("Ranks to show", "0-3");
  assert((await picture()) !== whole);
  await button("Show everything").click();
  await showsAgain(whole);
  for (const [text, complaint] of [
    ["99", "no rank 99. Its ranks are 0-47"],
    ["4:7", "no rank or range"],
  ]) {
    await page.getByLabel("Ranks to show").clear();
    await page.getByLabel("Ranks to show").pressSequentially(`${text}\n`);
    await page.getByRole("alert").getByText(complaint).waitFor();
    await showsAgain(whole);
  }

  await enter("Ranks to show", "4-7,");
  await named(60, 4);
  await page.getByText("All figures are for ranks 4-7.").waitFor();
  await checkTabs(report(weft, "--ranks", "4-7", trace));
  await page.goto(`${url}#tab=timeline&selection=10000000,30000000`);
  await checkTabs(report(weft, "--from", "10ms", "--to", "30ms", trace));
  await page.goto(`${url}#tab=timeline&selection=10000000,30000000&only=4-7`);
  const part = report(weft, "--from", "10ms", "--to", "30ms", "--ranks", "4-7", trace);
  await sees("Selection", "means over 4 ranks");
  await sees("Selection", `Efficiency ${percent(part.efficiency.parallel)}`);
  await region("Selection").locator("b .link").first().click();
  await sees("Finding", part.findings[0].text);
  const [, when] = await numbers("point");
  assert(when > 10e6 && when < 30e6);

  await page.goto(`${url}#tab=whatif`);
  await enter("On ranks", "5");
  await sees(
    "What if",
    `Predicted ${time(json("whatif", "--scale", "(all work)=0.5", "--ranks", "5", trace).predicted_s)} against`,
  );
  await enter("Name", "absent");
  await region("What if").locator(".complaint").getByText("absent").waitFor();
  await enter("Search", "step 7");
  const [start] = await numbers("selection");
  assert(Math.abs(start / 1e9 - report(weft, "--steps", "7", trace).loops[0].start_s) < 1e-6);

  const single = await openFile("report", "--ranks", "4-7", trace);
  await single.page.getByText("Limited to the time on ranks 4-7.").waitFor();
}

/** The same run: messages, the critical path, and a link that is slow or cut. */
export async function links() {
  await tab(page, "Messages");
  await sees("Message sizes", "512 B to <1 KiB");
  await button("1 to 2", region("Busiest pairs")).click();
  await sees("Message", "512 B, tag");
  const arrow = await numbers("arrow");
  const [start, end] = arrow.slice(2);
  await page.goto(
    `${url}#tab=timeline&only=1-2&time=${start - 2 * (end - start)},${end + 2 * (end - start)}`,
  );
  await page.getByText("means over 2 ranks").waitFor();
  await drawn(page);
  // A quarter of the way along it. The rows are 105 pixels apart.
  const box = await page.locator("canvas").boundingBox();
  await page.mouse.click(box.x + 150 + (box.width - 162) * 0.45, box.y + 54 + 30 + 0.25 * 105);
  await sees("Message", "To rank 2");
  assert.deepEqual(await numbers("arrow"), arrow);

  await page.goto(`${url}#tab=timeline&only=5&time=0,3000000`);
  await button("List it").click();
  await region("Path").getByText("on rank 5: compute").first().click();
  await region("Details").locator(".doing").getByText("compute").waitFor();
  const here = await numbers("point");
  await region("Details")
    .getByText(/^(Next|Previous) stretch, on rank (?!5$)/)
    .first()
    .click();
  const there = await numbers("point", here);
  assert.notEqual(there[0], 5);
  assert((await numbers("beside")).includes(there[0]));
  await page.keyboard.press("n");
  assert((await numbers("point", there))[1] > there[1]);

  // Three presses are made before the first is answered.
  await search("MPI_Allreduce");
  const calls = [await numbers("point")];
  for (let press = 0; press < 3; press++) {
    await button("Next call").click();
    calls.push(await numbers("point", calls.at(-1)));
  }
  await page.reload();
  let release;
  const held = new Promise((resolve) => (release = resolve));
  await page.route("**/api/search*", (route) => held.then(() => route.continue()));
  for (let press = 0; press < 3; press++) await button("Previous call").click();
  release();
  await page.waitForFunction((point) => location.hash.includes(`point=${point}`), calls[0].join());
  await page.goBack();
  await button("Next call").click();
  assert.deepEqual(await numbers("point", calls[1]), calls[2]);
  const time = await numbers("time");
  await page.locator("canvas").click({ position: { x: box.width - 200, y: 15 } });
  const [left] = await numbers("time", time);
  await button("Next call").click();
  assert((await numbers("point", calls[2]))[1] >= left);

  await page.goto(`${url}#tab=timeline&time=20000000,30000000`);
  const panned = await picture();
  await page.goto(`${url}#tab=timeline&time=18000000,28000000`);
  await drawn(page);
  await page.route("**/api/**", (route) => route.abort());
  await page.keyboard.press("d");
  await page.getByText("The viewer does not answer").waitFor();
  await page.unroute("**/api/**");
  await page.getByText("The viewer does not answer").waitFor({ state: "detached" });
  await drawn(page);
  await showsAgain(panned);
  problems.splice(
    0,
    Infinity,
    ...problems.filter((text) => !text.includes("Failed to load resource")),
  );
}

/** 4,096 ranks, of which 401 is slow. */
export async function many() {
  await checkEfficiency(truth);
  await page.getByText("Show a typical case").first().click();
  await sees("Details", /Cause: compute on rank 401/);
  const [, when] = await numbers("point");
  await page.goto(`${url}#tab=timeline&point=7,${when}`);
  await sees("Details", "rank 7 on");
  await sees("Details", "MPI_Allreduce");
  await page.getByText("Go to the cause").click();
  assert.deepEqual(await numbers("beside"), [7, 401]);
  await named(60, 7);
  await named(190, 401);

  await enter("Ranks to show", "4095, 7-8");
  await named(190, 8);
  await button("Show everything").click();
  await page.getByText("Zoom the rows").last().waitFor();
  assert.equal(await page.getByLabel("Ranks to show").inputValue(), "");

  await tab(page, "Efficiency");
  await region("Balance by rank")
    .locator("canvas")
    .hover({ position: { x: 64 + (1084 * 404) / 4096, y: 90 } });
  await page
    .getByRole("tooltip")
    .getByText(`Rank 401, the busiest of ranks 400–407 Work: ${time(truth.by_rank[401].useful_s)}`)
    .waitFor();
}

/** Two nodes whose clocks are 10 s apart. */
export async function clocks() {
  await region("Efficiency").waitFor();
  await checkEfficiency(truth);
  await page.locator("header").getByText(time(truth.total_s)).waitFor();
  assert.equal(await page.locator(".notice", { hasText: "own clock" }).count(), 0);
  await tab(page, "Timeline");
  await drawn(page);
}

/** In the second run one rank is slow. */
export async function comparison() {
  const diff = json("diff", trace, others[0]);
  const single = await openFile("diff", trace, others[0]);
  for (const each of [page, single.page]) {
    await sees("What changed", `${time(diff.b.elapsed_s)} against ${time(diff.a.elapsed_s)}`, each);
    const [first] = await rowsOf("Causes of waiting", each);
    assert.deepEqual([first.name, first.B], [diff.causes[0].region, time(diff.causes[0].b_s)]);
    await sees("Time for each step", `B: ${diff.b.steps} steps of ${time(diff.b.step_s)}`, each);
    const [a, b] = [truth, report(weft, others[0])].map(({ call_paths }) =>
      time(call_paths.find(({ name }) => name === "compute").inclusive.mean_s),
    );
    await region("Differential flame graph", each).getByLabel(`compute A ${a}, B ${b}: +`).click();
    await sees("Differential flame graph", "Widened to compute", each);
  }
  assert.deepEqual(single.problems, []);
  const mended = await openFile("diff", others[0], trace);
  const graph = region("Differential flame graph", mended.page);
  assert.equal(await button("A", graph).getAttribute("aria-pressed"), "true");
  await graph.getByText(/Up to .* less in B/).waitFor();
  await page.getByText("Open B in the viewer").click();
  await page.getByText("Show a typical case").first().click();
  await sees("Details", "Cause: compute on rank 2");
}
