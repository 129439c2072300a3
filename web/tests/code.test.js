import assert from "node:assert/strict";
import { test } from "node:test";
import { cursor, inSight, numbers, open, pageRun, region, reportOf } from "./harness.js";

const report = reportOf(pageRun("wave-O1"));
const hotLoop = ({ data }) => `loop/${data.hot_loops[0][1]}`;

const panes = (page) => ["Source", "Assembly"].map((name) => page.getByRole("grid", { name }));
const lineOf = async (pane) => (await cursor(pane)).locator(".line-number").textContent();
const total = (shares) => shares.reduce((sum, share) => sum + share, 0);

test("a loop opens at its hottest line, and each side's shares add up", async (t) => {
  const page = await open(t, report, hotLoop(report));
  const [source, assembly] = panes(page);
  const [lines, instructions] = [await numbers(source.locator(".bar")), await numbers(assembly.locator(".bar"))];
  assert.deepEqual(await numbers((await cursor(source)).locator(".bar")), [Math.max(...lines)]);
  assert.equal(await lineOf(assembly), await lineOf(source));
  for (const pane of [source, assembly]) assert.ok(await inSight((await cursor(pane)).locator(".bar")));
  for (const shares of [lines, instructions]) assert.ok(Math.abs(total(shares) - 100) < 2, String(shares));
  assert.ok(await page.getByText("credited to the instruction before").isVisible());
});

test("source and assembly follow each other by pointer, click and keyboard", async (t) => {
  const page = await open(t, report, hotLoop(report));
  const [source, assembly] = panes(page);
  const line = source.locator(".compiled:not([aria-selected])").last();
  const number = await line.locator(".line-number").textContent();
  const marked = async (mark) => new Set(await assembly.locator(`.${mark} .line-number`).allTextContents());
  await line.hover({ position: { x: 100, y: 5 } });
  assert.deepEqual(await marked("pointed"), new Set([number]));
  await line.click({ position: { x: 100, y: 5 } });
  assert.deepEqual(await marked("linked"), new Set([number]));

  await page.keyboard.press("Enter");
  await page.keyboard.press("Home");
  const visited = new Set();
  for (let left = await assembly.locator("[data-index]").count(); left > 0; left--) {
    assert.equal(await lineOf(source), await lineOf(assembly));
    visited.add(await lineOf(source));
    await page.keyboard.press("ArrowDown");
  }
  assert.equal(visited.size, await source.locator(".compiled").count());
});

test("a loop links up to its nest, whose assembly marks it and links back down", async (t) => {
  const page = await open(t, report, hotLoop(report));
  const name = await region(page, "Loop nest").locator("[aria-current]").textContent();
  await page.getByRole("navigation", { name: "Nest" }).getByRole("link").last().click();
  await region(page, "Loop nest").getByRole("link", { name }).waitFor();
  await panes(page)[1].getByRole("link", { name }).first().click();
  await page.getByRole("heading", { level: 1, name }).waitFor();

  await page.getByRole("link", { name: "Show in the tree" }).click();
  assert.equal(await (await cursor(page.getByRole("treegrid"))).locator("a").textContent(), name);
});

test("an inlined instruction shows its chain of calls", async (t) => {
  const main = report.data.functions.findIndex((func) => func.short_name === "main");
  const { listing } = report.data.functions[main];
  const [address, , , , , , chain] = listing.instructions.find(([, , , , , , inlined]) => inlined !== null);
  const page = await open(t, report, `function/${main}`);
  await panes(page)[1].locator(".address", { hasText: address }).click();
  const detail = await page.locator(".listing-detail").textContent();
  for (const call of listing.inlined[chain]) assert.ok(detail.includes(call), detail);
});

test("a stripped program shows addresses and instructions, and says how to get lines", async (t) => {
  const stripped = reportOf(pageRun("stripped"));
  const page = await open(t, stripped);
  const entry = region(page, "Hottest loops").locator("tbody", { hasText: "0x" }).first();
  assert.match(await entry.locator(".quote").first().textContent(), /^0x[0-9a-f]+/);
  await entry.getByRole("link").click();
  assert.match(await region(page, "Source").textContent(), /no line information.*-g/);
  assert.ok(await inSight(await cursor(panes(page)[1])));
});

test("without the source files, lines keep their numbers and their time", async (t) => {
  const withheld = reportOf(pageRun("wave-O1"), "--no-source");
  const page = await open(t, withheld, hotLoop(withheld));
  assert.equal(await region(page, "Source").locator(".note").textContent(), "wave.c is left out, as --no-source asks.");
  assert.ok(Math.abs(total(await numbers(panes(page)[0].locator(".bar"))) - 100) < 2);
});

test("a source that was saved after the build says so wherever its lines show", async (t) => {
  const edited = reportOf(pageRun("fields"));
  const page = await open(t, edited);
  const entry = region(page, "Hottest loops").locator("tbody", { hasText: "source edited after the build" }).first();
  await entry.getByRole("link").click();
  assert.ok(await inSight(region(page, "Source").getByText("fields.cpp was saved after the build")));
});
