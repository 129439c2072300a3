import assert from "node:assert/strict";
import { test } from "node:test";
import { cursor, inSight, numbers, open, pageRun, region, releasedRun, reportOf } from "./harness.js";

const many = reportOf(pageRun("128-threads"));
const two = reportOf(pageRun("shares"));

test("128 threads fit a low timeline, and the timeline reaches the last of them", async (t) => {
  const page = await open(t, many);
  assert.equal(many.data.threads.length, 128);
  assert.ok((await region(page, "Timeline").boundingBox()).height < 220);
  await page.getByRole("application").focus();
  assert.match(await page.getByRole("tooltip").textContent(), /^all 128 threads/);
  for (let track = 0; track < 128; track++) await page.keyboard.press("ArrowDown");
  assert.match(await page.getByRole("tooltip").textContent(), new RegExp(`^thread ${many.data.threads[127].tid}`));
});

test("the table has the node, the process and 128 threads, and draws only those near the cursor", async (t) => {
  const page = await open(t, many, "threads");
  const table = page.getByRole("treegrid");
  assert.equal(await table.getAttribute("aria-rowcount"), "131");
  assert.ok((await table.getByRole("row").count()) < 80);
  await table.press("End");
  const { tid, cpus } = many.data.threads[127];
  const cells = (await cursor(table)).getByRole("gridcell");
  assert.ok(await inSight(cells.first()));
  assert.match(await cells.first().textContent(), new RegExp(`^Thread ${tid}`));
  assert.equal(await cells.nth(4).textContent(), cpus);
});

test("a loop's chart has a column for each of 128 threads", async (t) => {
  const page = await open(t, many, `loop/${many.data.hot_loops[0][1]}`);
  const chart = region(page, "CPU time per thread");
  assert.equal(await chart.locator(".column").count(), 128);
  await chart.getByRole("application").press("End");
  assert.match(await chart.getByRole("status").textContent(), new RegExp(`^thread ${many.data.threads[127].tid}: `));
});

test("helpers that did next to nothing have a track only among the threads", async (t) => {
  const page = await open(t, two);
  assert.equal(await page.locator(".track-labels > span").count(), 2);
  await page.getByRole("link", { name: "and 1 helper" }).click();
  await page.getByRole("treegrid").waitFor();
  assert.equal(await page.locator(".track-labels > span").count(), 3);
});

test("a worker that never ran a loop shows there as zero", async (t) => {
  const [loop] = two.data.functions.find((func) => func.short_name === "lonely").loops;
  const page = await open(t, two, `loop/${loop.id}`);
  const times = await numbers(region(page, "CPU time per thread").locator(".bar"));
  assert.deepEqual(times.map(Math.sign), [1, 0]);
});

test("a job opens to its nodes and ranks, with the working time of each", async (t) => {
  const job = reportOf(releasedRun("1-job"));
  const page = await open(t, job, "threads");
  const labels = await page.getByRole("treegrid").locator(".label").allTextContents();
  assert.deepEqual(labels, ["Node first", "Rank 0", "Node second", "Rank 1", "Rank 2"]);
  const balance = region(page, "Working time per rank");
  const ranks = await balance.locator("td.who").allTextContents();
  assert.deepEqual(ranks, ["rank 0 on first", "rank 1 on second", "rank 2 on second"]);
  assert.match(await balance.textContent(), new RegExp(`imbalance ${job.data.job.rank_imbalance.toFixed(2)}×`));
});

test("a rank is blocked as long as its workers are, and its helpers are a click away", async (t) => {
  const job = reportOf(pageRun("job"));
  const page = await open(t, job, "threads?wide=1");
  const at = (await page.getByRole("treegrid").getByRole("columnheader").allTextContents()).indexOf("Blocked");
  const row = page.getByRole("treegrid").getByRole("row", { name: "Rank 0" });
  const [shown] = await numbers(row.getByRole("gridcell").nth(at));
  const workers = job.data.threads.filter(({ rank, worker }) => rank === 0 && worker);
  assert.ok(Math.abs(shown - workers.reduce((sum, thread) => sum + thread.blocked_s, 0)) < 0.001);
  await page.getByRole("link", { name: /^and \d+ helpers$/ }).click();
  await page.getByRole("treegrid").getByText("helper", { exact: true }).first().waitFor();
  assert.equal(await page.getByRole("link", { name: /helpers$/ }).count(), 0);
});
