import assert from "node:assert/strict";
import { test } from "node:test";
import { firefox } from "./firefox.js";
import { compare, pageRun, reportOf, routes } from "./reports.js";

test("in Firefox every view shows without an error, names are fitted, and a reload keeps the choices", async (t) => {
  const send = await firefox(t);
  /** Calls a function in the page, and gives its result once the page has been drawn again. */
  const inPage = async (action, ...args) => {
    const script = `const result = (${action})(...arguments), done = arguments[arguments.length - 1];
      requestAnimationFrame(() => requestAnimationFrame(() => done(result)));`;
    return send("ExecuteAsyncScript", { script, args });
  };
  const goTo = (route) =>
    new Promise((done) => {
      addEventListener("hashchange", () => done(), { once: true });
      location.hash = `#/${route}`;
    });
  const look = () => {
    const main = document.querySelector("main");
    const hasContent = main.querySelector(".plain td, [role=gridcell], .finding, .flame *, dd") !== null;
    return [hasContent, main.scrollWidth - main.clientWidth, document.body.dataset.error ?? null];
  };

  const report = reportOf(pageRun("fields"));
  const pair = compare(pageRun("wave-O1"), pageRun("wave-O0"));
  await send("SetWindowRect", { width: 1024, height: 768 });
  for (const [{ url }, all] of [[pair, ["", "table", "row/0", "B/"]], [report, routes(report)]]) {
    await send("Navigate", { url: `${url}#/nowhere` });
    while (!(await inPage(() => document.querySelector("main") !== null)));
    await inPage(() => addEventListener("error", ({ message }) => (document.body.dataset.error = message)));
    for (const route of all) {
      await inPage(goTo, route);
      assert.deepEqual(await inPage(look), [true, 0, null], route);
    }
  }

  await inPage(goTo, "tree");
  const press = (value) => ["keyDown", "keyUp"].map((type) => ({ type, value }));
  await send("PerformActions", { actions: [{ type: "key", id: "keys", actions: [..."/<float>"].flatMap(press) }] });
  while (!(await send("GetCurrentURL")).includes("float%3E")) await inPage(() => {});
  await send("Refresh");
  await inPage(() => {});
  const names = await inPage(() => [...document.querySelectorAll("a.function")].map((link) => link.textContent));
  assert.match(names[0], /^….*Field<float>::operator=/);
  assert.ok(names.every((name) => name.includes("float")), names.join());
});
