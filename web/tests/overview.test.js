import assert from "node:assert/strict";
import { test } from "node:test";
import { go, inSight, numbers, open, pageRun, region, reportOf, routes } from "./harness.js";

const report = reportOf(pageRun("shares"));

test("the first screen names the hottest loops with their source, the categories and the timeline", async (t) => {
  const page = await open(t, report);
  const loops = region(page, "Hottest loops");
  for (const name of ["heavy", "light", "lonely"]) {
    const entry = loops.locator("tbody", { hasText: `/* @${name} */` });
    assert.match(await entry.innerText(), new RegExp(`shares\\.c:\\d+.*\\s+in\\s+${name}\\s+\\d\\.\\d{3}\\ss`));
    assert.ok(await inSight(entry), name);
  }
  assert.ok(await inSight(region(page, "Hottest functions").getByRole("link", { name: "heavy" })));
  assert.ok(await inSight(region(page, "Categories").getByText("Exe")));
  assert.ok(await inSight(region(page, "Timeline")));
});

test("the time in which the program slept has a row among the functions", async (t) => {
  const page = await open(t, report);
  const row = region(page, "Hottest functions").getByRole("row", { name: "No thread on a CPU" });
  const [wall] = await numbers(row.getByRole("cell").nth(1));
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

test("no view scrolls sideways at 800 pixels", async (t) => {
  const page = await open(t, report, "", { viewport: { width: 800, height: 600 } });
  for (const route of routes(report)) {
    await go(page, route);
    const spill = (element) => element.scrollWidth - element.clientWidth;
    assert.equal(await page.locator("main").evaluate(spill), 0, route);
    assert.equal(await page.locator("html").evaluate(spill), 0, route);
  }
});

test("the run's view has the command, the machine, the compiler and each figure's definition", async (t) => {
  const page = await open(t, report, "run");
  assert.equal(await region(page, "Command").locator("pre").textContent(), report.data.command);
  assert.ok((await region(page, "Machine").textContent()).includes(report.data.hosts[0].name));
  assert.match(await region(page, "Compilers").textContent(), /-O2/);
  const definitions = await region(page, "Figures of the whole run").locator("td:last-child").allTextContents();
  assert.deepEqual(definitions, report.data.globals.map((figure) => figure.definition));
});

test("an address that the report does not have says so", async (t) => {
  const page = await open(t, report, "loop/999999");
  assert.equal(await page.getByRole("heading", { level: 1 }).textContent(), "Not found");
});
