// Runs that lack something, or did not end.

import assert from "node:assert/strict";
import { percent, time } from "../../web/words.js";
import { checkEfficiency, checkProfile, checkTabs } from "../figures.js";
import { drawn, tab } from "../support.js";
import {
  button,
  numbers,
  openFile,
  page,
  problems,
  region,
  search,
  sees,
  server,
  trace,
  truth,
  url,
} from "../visit.js";

/** Three threads without MPI, of which the last works the longest. As in an import, it has only events. */
export async function threads() {
  await checkTabs(truth);
  await tab(page, "Efficiency");
  assert.doesNotMatch(await region("Efficiency").innerText(), /MPI|Transfer/);
  const bars = region("Balance by thread").locator("canvas");
  await bars.hover({ position: { x: 160, y: 90 } });
  await page.getByRole("tooltip").getByText("Thread 1 Work: 2.00 ms Waiting: 2.00 ms").waitFor();
  await sees("Waits", "Summed over all threads");
  for (const title of ["Messages", "Flame graph", "Files", "Memory", "Devices"]) {
    await tab(page, title);
    await page.locator("main .empty").getByText("Not recorded").waitFor();
  }
}

/** Each of two ranks waits for the other's message with tag 7. */
export async function deadlock() {
  await tab(page, "Efficiency");
  await sees(
    "Calls that never ended",
    /Rank 0 is stuck in MPI_Recv .* a message from rank 1 with tag 7/,
  );
  assert.doesNotMatch(await region("Efficiency").innerText(), /Transfer/);
  await button("Rank 0").click();
  await sees("Details", "Stuck waiting for a message from rank 1 with tag 7");
  await page.getByText("Go to rank 1").click();
  await sees("Details", "Stuck waiting for a message from rank 0 with tag 7");
  await drawn(page);
  // The middle of the second row's top band has the colour of waiting.
  await page.waitForFunction(() => {
    const canvas = document.querySelector("canvas");
    return (
      canvas
        .getContext("2d")
        .getImageData(canvas.width - 40, 54 + 105 + 40, 1, 1)
        .data.slice(0, 3)
        .join() === "209,81,44"
    );
  });
}

/** An imported profile of PyTorch, in which the host launches `gemm` and waits for it. */
export async function device() {
  await checkTabs(truth);
  await tab(page, "Devices");
  await button("gemm", region("Time by kernel")).click();
  await sees("Details", "Launched by");
  await search("cudaDeviceSynchronize");
  await sees("Details", "Cause: gemm");
  await button("Next call").click();
  await sees("Details", "Cause: (launch delay)");
  await tab(page, "Efficiency");
  const offload = page.locator(".factor", { hasText: "Outside device calls" }).locator(".number");
  assert.equal(await offload.innerText(), percent(truth.efficiency.offload));
  await tab(page, "What if");
  await button("gemm", region("What if")).click();
  await sees("What if", "saves 450 us");
  await page.setViewportSize({ width: 1200, height: 700 });
  assert((await page.locator("nav").boundingBox()).height < 40);
}

/** A job that goes on while it is shown. */
export async function running() {
  await region("Findings").waitFor();
  await page.locator(".notice", { hasText: "still running" }).waitFor();
  await tab(page, "Timeline");
  await drawn(page);
  await page.locator("canvas").press("Enter");
  await region("Details").waitFor();
}

/** Only the latest events were kept. */
export async function limited() {
  await checkEfficiency(truth);
  await tab(page, "Profile");
  await checkProfile(truth);
  await page.getByText(`These cover ${time(truth.elapsed_s)} of the run`).waitFor();
  await search("MPI_");
  assert((await numbers("point"))[1] >= Math.floor(truth.start_s * 1e9));
}

/** Recorded with `--profile-only`, so there is no viewer. */
export async function totals() {
  const single = await openFile("report", trace);
  await checkProfile(truth, single.page);
  await checkEfficiency(truth, single.page);
  const text = await single.page.locator("body").innerText();
  assert.match(text, /Only totals were recorded/);
  assert.doesNotMatch(text, /The run over time|Serialisation|NaN|null/);
  assert.deepEqual(single.problems, []);
}

/** A run that was cut short, in which every name is markup. */
export async function markup() {
  const markup = truth.profile[0].name;
  await region("Findings").waitFor();
  assert.equal(await page.locator(".notice", { hasText: "cut short" }).count(), 1);
  await page.goto(`${url}#tab=timeline&point=0,1500&rows=9,x&time=7,3e99&counters=0,99&finding=50`);
  await sees("Details", `Warning: ${markup}`);
  await page.getByText("By CPU").click();
  await drawn(page);
  const { x, y } = await page.locator("canvas").boundingBox();
  await page.mouse.move(x + 600, y + 70);
  await page.getByRole("tooltip").getByText(markup).waitFor();
  const single = await openFile("report", trace);
  await checkProfile(truth, single.page);
  for (const title of [
    "Profile",
    "Call tree",
    "Source",
    "What if",
    "Threads",
    "Flame graph",
    "Messages",
    "Efficiency",
    "More tables",
    "Counters and settings",
  ]) {
    await tab(page, title);
    for (const each of [page, single.page]) assert.equal(await each.locator("img").count(), 0);
  }
  await sees("Counters", markup);
  await tab(page, "More tables");
  for (const each of [page, single.page])
    await region("Markers, with the last text", each).getByText(markup).first().waitFor();
  assert.deepEqual([...single.problems, ...problems], []);

  server.kill();
  await new Promise((resolve) => server.on("exit", resolve));
  await tab(page, "Timeline");
  await page.keyboard.press("w");
  await page.getByText("The viewer does not answer").waitFor();
  problems.length = 0;
}

/** Most calls of `solve` take 1 ms, but most of their time is in those of 50 ms. */
export async function typical() {
  await page.locator(".finding", { hasText: "Every 30th step" }).getByText("typical case").click();
  await sees("Details", "solve 50.0 ms");
}
