import assert from "node:assert/strict";
import { test } from "node:test";
import { compile, cursor, inSight, numbers, open, profile, region, variant } from "./harness.js";

const env = { OMP_NUM_THREADS: "128", OMP_WAIT_POLICY: "passive" };
const many = profile([compile("bandwidth.c", "-g -O2 -fopenmp"), "4000000", "30"], { env });

test("128 threads fit the first screen, and the timeline reaches the last of them", async (t) => {
  const page = await open(t, many);
  assert.equal(many.data.threads.length, 128);
  assert.ok(await inSight(region(page, "Timeline")));
  assert.ok(await inSight(region(page, "Hottest loops").locator(".quote").first()));
  await page.getByRole("application").focus();
  assert.match(await page.getByRole("tooltip").textContent(), /^all 128 threads/);
  for (let lane = 0; lane < 128; lane++) await page.keyboard.press("ArrowDown");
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
  assert.equal(await cells.nth(1).textContent(), cpus);
});

test("a loop's chart has a column for each of 128 threads", async (t) => {
  const page = await open(t, many, `loop/${many.data.hot_loops[0][1]}`);
  const chart = region(page, "CPU time per thread");
  assert.equal(await chart.locator(".column").count(), 128);
  await chart.getByRole("application").press("End");
  assert.match(await chart.getByRole("status").textContent(), new RegExp(`^thread ${many.data.threads[127].tid}: `));
});

test("helpers that did next to nothing have a lane only among the threads", async (t) => {
  const helper = "pthread_create(&other, 0, (void *(*)(void *))getpid, 0), pthread_join(other, 0);";
  const source = variant("helper.c", (text) => text.replace("usleep(300000);", helper));
  const page = await open(t, profile([compile(source, "-g -O2 -pthread"), "20"]));
  assert.equal(await page.locator(".lane-labels span").count(), 2);
  await page.getByRole("link", { name: "and 1 helper" }).click();
  await page.getByRole("treegrid").waitFor();
  assert.equal(await page.locator(".lane-labels span").count(), 3);
});

test("a worker that never ran a loop shows there as zero", async (t) => {
  const two = profile([compile("shares.c", "-g -O2 -pthread"), "20"]);
  const [loop] = two.data.functions.find((func) => func.short_name === "lonely").loops;
  const page = await open(t, two, `loop/${loop.id}`);
  const times = await numbers(region(page, "CPU time per thread").locator(".bar"));
  assert.deepEqual(times.map(Math.sign), [1, 0]);
});
