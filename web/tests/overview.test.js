import assert from "node:assert/strict";
import { test } from "node:test";
import { inSight, numbers, open, pageRun, region, releasedRun, reportOf, WINDOWS } from "./harness.js";

const report = reportOf(pageRun("shares"));
const traced = reportOf(pageRun("causes"));
const plain = reportOf(pageRun("wave-O0"));

for (const viewport of WINDOWS) {
  test(`the first screen says where the time went, why and what to do, at ${viewport.width} pixels`, async (t) => {
    for (const { url, data } of [traced, plain]) {
      const page = await open(t, { url }, "", { viewport });
      const where = region(page, "Where the time went");
      assert.match(await where.innerText(), /computing \d+\s%[^]*\d\s%\s+is in\s+Loop \d+ - \w+\.c:\d+/);
      assert.equal(await where.getByRole("link").getAttribute("href"), `#/loop/${data.hot_loops[0][1]}`);
      assert.doesNotMatch(await region(page, "Why").textContent(), /does not show a cause/);
      const remedy = region(page, "What to do first").locator(".remedy");
      assert.equal(await remedy.textContent(), data.advice.findings[0].change.replaceAll("`", ""));
      for (const part of [page.locator(".trust"), where, region(page, "Why"), remedy]) assert.ok(await inSight(part));
    }
  });
}

test("the verdict on a run names each doubt, and opens to its remedy", async (t) => {
  const verdict = async (source) => (await open(t, source)).locator(".trust");
  const [sound, unoptimised] = [await verdict(traced), await verdict(plain)];
  assert.match(await sound.innerText(), /^This run can be trusted.*s long.*samples.*CPUs were free.*optimised build$/);
  assert.match(await unoptimised.innerText(), /^Do not rely on this run.*✗unoptimised build$/);
  await unoptimised.locator("summary").click();
  assert.match(await unoptimised.innerText(), /Build\s+\d+ % of the CPU time .* without optimisation/);
  const crowded = await verdict(reportOf(releasedRun("1-job")));
  assert.match(await crowded.innerText(), /✗waited for a CPU 7\d % of the time/);
  assert.match(await (await verdict(reportOf(pageRun("no-samples")))).innerText(), /✗0 samples.*–build not known/);
});

test("the overview names the hottest loops with their source, the functions and the categories", async (t) => {
  const page = await open(t, report, "", { viewport: WINDOWS[2] });
  const loops = region(page, "Hottest loops");
  for (const name of ["heavy", "light", "lonely"]) {
    const entry = loops.locator("tbody", { hasText: `/* @${name} */` });
    assert.match(await entry.innerText(), new RegExp(`shares\\.c:\\d+.*\\s+in\\s+${name}\\s[^]*\\d\\.\\d{3}\\ss`));
    assert.ok(await inSight(entry), name);
  }
  assert.ok(await inSight(region(page, "Hottest functions").getByRole("link", { name: "heavy" })));
  assert.ok(await inSight(region(page, "Categories").getByText("Exe")));
});

test("the timeline of a part of the run has the run's clock", async (t) => {
  const page = await open(t, reportOf(pageRun("causes"), "--from", "2"));
  await page.getByRole("application").press("Home");
  assert.match(await page.getByRole("tooltip").textContent(), /, 2\.000\ss to 2\.\d+\ss/);
});

test("the time in which the program slept has a row among the functions", async (t) => {
  const page = await open(t, report);
  const row = region(page, "Hottest functions").getByRole("row", { name: "No thread on a CPU" });
  const [wall] = await numbers(row.getByRole("cell").nth(2));
  assert.ok(Math.abs(wall - report.data.idle_s) < 0.001);
});

test("a hot loop and its entry in the legend lead to its page, and Back returns", async (t) => {
  const page = await open(t, report);
  const [[, id]] = report.data.hot_loops;
  for (const links of [region(page, "Hottest loops").locator("tbody a"), region(page, "Timeline").locator("a")]) {
    await links.first().click();
    await page.getByRole("heading", { level: 1, name: `Loop ${id} - shares.c` }).waitFor();
    await page.goBack();
  }
  await region(page, "Hottest loops").waitFor();
});

test("the timeline reads out each thread under the pointer and the arrow keys", async (t) => {
  const page = await open(t, report);
  const [first, second] = report.data.threads.map(({ tid }) => new RegExp(`^thread ${tid}, .*%$`));
  const plot = page.getByRole("application");
  await plot.hover({ position: { x: 100, y: 5 } });
  assert.match(await page.getByRole("tooltip").textContent(), first);
  await plot.press("ArrowDown");
  assert.match(await page.getByRole("tooltip").textContent(), second);
  assert.match(await plot.getByRole("status").textContent(), second);
});

test("the theme follows the system until the toggle is used, and the canvas follows the theme", async (t) => {
  const page = await open(t, report, "", { colorScheme: "dark" });
  const look = async () => {
    await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
    return page.evaluate(() => ({
      scheme: getComputedStyle(document.body).colorScheme,
      canvas: document.querySelector("canvas").toDataURL(),
    }));
  };
  const dark = await look();
  await page.getByRole("button", { name: "Light theme" }).press("Enter");
  const light = await look();
  assert.deepEqual([dark.scheme, light.scheme], ["dark", "light"]);
  assert.notEqual(dark.canvas, light.canvas);
});

test("the run's view has the command, the compiler and each figure's definition", async (t) => {
  const page = await open(t, report, "run");
  assert.equal(await region(page, "Command").locator("pre").textContent(), report.data.command);
  assert.match(await region(page, "Compilers").textContent(), /-O2/);
  const definitions = await region(page, "Figures of the whole run").locator("td:last-child").allTextContents();
  assert.deepEqual(definitions, report.data.globals.map((figure) => figure.definition));
});

test("an address that the report does not have says so", async (t) => {
  const page = await open(t, report, "loop/999999");
  assert.equal(await page.getByRole("heading", { level: 1 }).textContent(), "Not found");
});
