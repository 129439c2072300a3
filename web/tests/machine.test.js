import assert from "node:assert/strict";
import { test } from "node:test";
import { partsOf } from "#run/topology";
import { cursor, inSight, numbers, open, pageRun, region, releasedRun, reportOf, WINDOWS } from "./harness.js";

const report = reportOf(pageRun("fields"));
const outline = ({ labels, isCore, cpus, parts }) =>
  [labels.join(), isCore ? cpus.map(({ id }) => id) : parts.map(outline)];

test("each part of a machine lies in the smallest that has its CPUs, and equal ones share a box", () => {
  const cpus = [0, 1, 2, 3, 4, 5].map((id) => ({ id, core: id % 3, socket: 0, numa_node: id % 3 < 2 ? 0 : 1 }));
  const caches = [
    { level: 1, bytes: 49152, cpus: [0, 3] },
    { level: 3, bytes: 2 ** 25, cpus: [0, 1, 3, 4] },
    { level: 2, bytes: 1024, cpus: [1, 2, 4] },
  ];
  const first = ["NUMA node 0,L3 32\u202fMiB", [["Core 0,L1 48\u202fKiB", [0, 3]], ["Core 1", [1, 4]]]];
  const second = ["NUMA node 1,Core 2", [2, 5]];
  assert.deepEqual(partsOf({ cpus, caches }).parts.map(outline), [["Socket 0", [first, second]]]);
});

for (const viewport of WINDOWS) {
  test(`the picture has the caches, and each CPU's load and threads, at ${viewport.width} pixels`, async (t) => {
    const page = await open(t, report, "machine", { viewport });
    const picture = region(page, "Cores, caches and threads");
    const { cpus, caches } = report.data.hosts[0].topology;
    assert.ok(caches.length > 0 && (await inSight(picture)));
    assert.equal(await picture.locator(".cpu").count(), cpus.length);
    assert.equal(await picture.locator(".cache").count(), caches.length);
    const busy = (await numbers(picture.locator(".bar"))).reduce((sum, pct) => sum + pct);
    assert.ok(Math.abs(busy - (100 * report.data.cpu_s) / report.data.wall_s) < 2);
    const { tid } = report.data.threads.at(-1);
    await picture.getByRole("link", { name: `thread ${tid}` }).first().click();
    await page.getByRole("treegrid").waitFor();
    assert.match(await (await cursor(page.getByRole("treegrid"))).textContent(), new RegExp(`^Thread ${tid}`));
  });
}

test("an older job has its threads on each node's CPUs, and says what it did not record", async (t) => {
  const page = await open(t, reportOf(releasedRun("1-job")), "machine");
  const picture = region(page, "Cores, caches and threads");
  assert.match(await picture.textContent(), /rank 0 .*not for how long.*no caches/);
  assert.equal(await picture.locator(".cache, .bar").count(), 0);
  await page.getByRole("combobox", { name: "Node" }).selectOption({ label: "second" });
  assert.doesNotMatch(await picture.textContent(), /rank 0/);
  assert.match(await picture.textContent(), /rank 2/);
});
