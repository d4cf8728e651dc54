// Real programs, from a finding to the line to change.

import assert from "node:assert/strict";
import { figure, moment, percent, time } from "../../web/words.js";
import { checkEfficiency, checkProfile, checkTabs, rowsOf } from "../figures.js";
import { drawn, report, tab } from "../support.js";
import {
  button,
  clickStep,
  enter,
  json,
  marked,
  numbers,
  openFile,
  page,
  picture,
  region,
  search,
  sees,
  showsAgain,
  trace,
  truth,
  url,
  weft,
} from "../visit.js";

const imbalance = () =>
  page
    .locator(".finding")
    .nth(
      truth.findings.findIndex(({ kind }) =>
        ["imbalance", "slow_rank", "serial_section"].includes(kind),
      ),
    );

/** `uneven.c`: in each step rank 0 works longer, and rank 1 waits for its message. */
export async function mpi() {
  await checkEfficiency(truth);
  await imbalance().getByText("Show a typical case").click();
  await sees("Details", /Waits .* for rank 0: late sender/);
  await marked("MPI_Recv(");
  const followed = await numbers("time");
  assert(followed[1] - followed[0] < truth.total_s * 0.5e9);
  await region("Details").getByText("From rank 0").click();
  await sees("Details", "To rank 1");
  await marked("MPI_Send(");
  await page.goBack();
  await page.getByText("Go to the cause").click();
  await sees("Details", "solve");
  await region("Details").locator(".sampled").getByText("spin").waitFor();
  await marked("sum +=");

  await page.keyboard.press("Escape");
  await page.keyboard.press("0");
  const whole = await picture();
  await page.keyboard.press("w");
  const half = await numbers("time");
  assert(Math.abs(half[1] - half[0] - truth.total_s * 0.5e9) < 2);
  assert.notEqual(await picture(), whole);
  const { x, y } = await page.locator("canvas").boundingBox();
  await page.mouse.move(x + 600, y + 58);
  await page.getByRole("tooltip").getByText("rank 0").waitFor();
  await page.mouse.wheel(0, -100);
  const wheeled = await numbers("time", half);
  assert(wheeled[0] > half[0] && wheeled[1] < half[1]);
  await page.mouse.down();
  await page.mouse.move(x + 500, y + 58);
  await page.mouse.up();
  const dragged = await numbers("time", wheeled);
  assert(
    dragged[0] > wheeled[0] && Math.abs(dragged[1] - dragged[0] - (wheeled[1] - wheeled[0])) < 2,
  );

  await page.keyboard.press("0");
  await page.keyboard.press("/");
  await page.keyboard.type("SOLV");
  const calls = [];
  for (const key of ["Enter", "Enter", "Shift+Enter"]) {
    await page.keyboard.press(key);
    calls.push(await numbers("point", calls.at(-1)));
  }
  assert(calls[1][1] >= calls[0][1]);
  assert.deepEqual(calls[2], calls[0]);
  await sees("Details", "solve");

  await page.getByLabel("Show everything").click();
  await drawn(page);
  await page.keyboard.down("Shift");
  await page.mouse.move(x + 700, y + 58);
  await page.mouse.down();
  await page.mouse.move(x + 1000, y + 58);
  await page.mouse.up();
  await page.keyboard.up("Shift");
  const [from, to] = (await numbers("selection")).map((ns) => (ns / 1e9).toFixed(9));
  const part = report(weft, "--from", from, "--to", to, trace);
  await sees("Selection", `Efficiency ${percent(part.efficiency.parallel)}`);
  await page.keyboard.press("f");
  await numbers("time");
  const before = await picture();
  await page.reload();
  await Promise.all([
    sees("Selection", "Efficiency"),
    sees("Details", "solve"),
    page
      .locator("header")
      .getByText(/ events/)
      .waitFor(),
  ]);
  await showsAgain(before);

  await tab(page, "Profile");
  await checkProfile(part);
  await button("Clear").click();
  await tab(page, "Findings");
  await clickStep(3, page);
  const step = report(weft, "--steps", "3", trace).loops[0];
  const opened = await numbers("selection");
  assert(Math.abs(opened[0] / 1e9 - step.start_s) + Math.abs(opened[1] / 1e9 - step.end_s) < 1e-6);

  const single = await openFile("report", trace);
  await checkProfile(truth, single.page);
  await checkEfficiency(truth, single.page);
  await single.page.getByText(truth.findings[0].text).waitFor();
  await single.page.getByText(`weft whatif ${truth.findings[0].whatif[0]}`).first().waitFor();
  await clickStep(7, single.page);
  await region("Steps", single.page)
    .getByText(`Step 7: ${time(truth.loops[0].step_s[6])}`)
    .waitFor();
  assert.equal(await single.page.locator("html").getAttribute("data-theme"), "dark");
  assert.deepEqual(single.problems, []);
}

/** The same without its region, so that only samples name the work. */
export async function unmarked() {
  await imbalance().getByText("Show a typical case").click();
  await sees("Details", /Cause: spin \(uneven.c:\d+\) on rank 0/);
  await page.getByText("Go to the cause").click();
  await region("Details").locator(".doing").getByText("spin").waitFor();
  await marked("sum +=");
  const frame = await (
    await page.request.get(
      `${url}api/frame?to=${Math.round(truth.total_s * 1e9)}&rows=0-0&bands=1&width=900&columns=900&lanes=1&stacks=4`,
    )
  ).json();
  const lane = (name) => frame.stacks.boxes.find((box) => frame.stacks.names[box[4]] === name)[1];
  assert.deepEqual(["main", "spin"].map(lane), [0, 1]);

  await region("Details")
    .getByTitle(/uneven.c$/)
    .getByRole("button")
    .click();
  const line = async (text) =>
    (await page.locator(".listing tr", { hasText: text }).locator("td").allInnerTexts())
      .slice(0, 2)
      .map(figure);
  await page.locator(".listing [aria-current]", { hasText: "sum +=" }).waitFor();
  const near = (found, expected) =>
    assert(Math.abs(found / expected - 1) < 0.02, `${found} is not ${expected}`);
  const inTree = (name) =>
    truth.ranks * truth.call_tree.find((row) => row.function === name).seconds;
  near((await line("spin(rank"))[1], inTree("spin"));
  near((await line("MPI_Recv("))[1], inTree("MPI_Recv"));
  assert.match(
    await page
      .locator(".listing tr", { hasText: "MPI_Recv(" })
      .locator(".bar")
      .getAttribute("title"),
    /MPI /,
  );

  await search("SPI");
  await region("Details").locator(".sampled").getByText("spin").waitFor();
  await tab(page, "Findings");
  await button("spin", imbalance()).first().click();
  await page.getByText("1 sampled function").waitFor();
  await marked("sum +=");

  await tab(page, "What if");
  await page.getByLabel("Name", { exact: true }).fill("spin");
  await enter("Factor", "1/4");
  await sees(
    "What if",
    `Predicted ${time(json("whatif", "--scale", "spin=0.25", trace).predicted_s)} against`,
  );
}

/** `examples/plume.c`, whose loop at line 72 spends most of its time in libm. */
export async function plume() {
  await search("omp loop in react");
  let point = await numbers("point");
  for (let call = 0; call < 6; call++) {
    await marked("reduction(+ : burnt)");
    await sees("Details", "plume.c:72");
    await button("Next call").click();
    point = await numbers("point", point);
    await region("Details")
      .getByText(`at ${moment(point[1], 1e3)}`)
      .waitFor();
  }
  for (const name of ["react", "plume.c:72"]) {
    await search(name);
    await sees("Details", "plume.c:72");
  }
  await search("omp loop");
  await sees("Details", /plume.c:(60|72)/);
  await tab(page, "Efficiency");
  await region("Efficiency").getByText("OpenMP", { exact: true }).waitFor();
  await button("plume.c:72", region("Critical path")).first().click();
  await page.locator(".listing [aria-current]", { hasText: "reduction(+ : burnt)" }).waitFor();
  const status = async (path) =>
    (await page.request.get(`${url}api/file?first=1&count=1&path=${path}`)).status();
  const path = await page.getByLabel("File", { exact: true }).inputValue();
  assert.deepEqual([await status(path), await status(`${trace}/run.json`)], [200, 404]);
}

/** `save.py` writes `saved.dat`. */
export async function python() {
  await checkTabs(truth);
  await enter("Search", "save.py");
  await page
    .locator(".listing tr", { hasText: "os.fsync" })
    .locator('.bar[title*="files"]')
    .waitFor();
  await enter("Search", "saved.dat");
  await region("Details").or(region("Time by file")).waitFor();
  await tab(page, "Files");
  await sees("Time by file", "saved.dat");
}

/** A frozen run of MPI and OpenMP with samples, whose source is gone. */
export async function frozen() {
  await checkTabs(truth);
  await page.locator("header").getByText(time(truth.job_s)).waitFor();
  await tab(page, "Profile");
  await page.getByText(`the ${time(truth.total_s)} from the start of the first process`).waitFor();
  await search("MPI_Wait");
  await region("Details").locator(".doing").getByText("MPI_Wait", { exact: true }).waitFor();
  await tab(page, "Source");
  await sees("Source", "/opt/run/hybrid.c cannot be read");

  await tab(page, "Call tree");
  await button("Bottom up").click();
  await page.getByLabel("Filter functions").pressSequentially("win_cre");
  const [own, ...others] = await rowsOf("Call tree");
  assert.deepEqual(others, []);
  assert.equal(
    own.time,
    time(truth.call_tree.find((row) => row.function === "MPI_Win_create").seconds),
  );
  await button("The callers of MPI_Win_create").click();
  assert.equal((await rowsOf("Call tree")).length, 2);

  // Reload keeps all that was set, and the keyboard keeps its place.
  const press = async (control) => {
    await control.press("Enter");
    assert(await control.evaluate((own) => own === document.activeElement));
  };
  await tab(page, "Profile");
  await press(region("Profile").locator("th button").first());
  await press(page.locator("#theme"));
  await tab(page, "Flame graph");
  const box = region("Sampled stacks")
    .getByLabel(/^threads\s/)
    .first();
  await press(box);
  await tab(page, "Timeline");
  await press(button("Arrows"));
  await page.keyboard.press("e");
  const rows = await numbers("rows");
  await page.reload();
  await drawn(page);
  assert.deepEqual(await numbers("rows"), rows);
  assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
  await page.goBack();
  await sees("Sampled stacks", "Widened to threads");
  await tab(page, "Profile");
  const names = await checkProfile(truth);
  assert.deepEqual(
    names,
    [...names].sort((a, b) => a.localeCompare(b, "en")),
  );

  await page.goto(`${url}#selection=1300000000,2200000000&only=1`);
  await checkTabs(report(weft, "--from", "1.3", "--to", "2.2", "--ranks", "1", trace));

  await page.setViewportSize({ width: 400, height: 700 });
  await page.goto(url);
  for (const title of ["Findings", "Efficiency", "Profile", "Messages", "Threads", "Timeline"]) {
    await tab(page, title);
    await page.locator("canvas:visible, table").first().waitFor();
    const faults = await page.evaluate(() => [
      ...[...document.querySelectorAll("main canvas")]
        .filter((own) => own.clientWidth < own.width)
        .map((own) => own.ariaLabel),
      ...[...document.querySelectorAll("td .link")]
        .filter((own) => /^\w+$/.test(own.textContent) && own.offsetHeight > 25)
        .map((own) => own.textContent),
      ...(document.documentElement.scrollWidth > innerWidth ? ["the page is too wide"] : []),
    ]);
    assert.deepEqual(faults, [], title);
  }
}
