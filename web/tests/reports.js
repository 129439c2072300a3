// Makes the reports of stored runs with the real binary. No program is built or profiled, so the figures are the same
// on every machine.

import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const loopscope = resolve(process.env.LOOPSCOPE ?? inRepository("target/debug/loopscope"));

const scratch = mkdtempSync(join(tmpdir(), "loopscope-web-"));

process.env.XDG_CACHE_HOME = scratch;
process.env.LOOPSCOPE_MCA = "";
delete process.env.DEBUGINFOD_URLS;

after(() => rmSync(scratch, { recursive: true }));

/** The folder of a run that `runs/record` made. */
export const pageRun = (name) => inRepository(`web/tests/runs/${name}`);

/** The folder of a run or a set that a release stored. */
export const releasedRun = (name) => inRepository(`tests/stored/${name}`);

/** The folder of a set that is made of stored runs. Each variant is its manifest's entry, with the folders `runs`. */
export function setOf(name, variants) {
  const folder = mkdtempSync(join(scratch, "set-"));
  const manifest = JSON.parse(readFileSync(join(releasedRun("set-1"), "loopscope-set.json"), "utf8"));
  const blank = { ...manifest.variants[0], asked_workers: null, binaries: {} };
  const stored = variants.map(({ runs, ...variant }, at) => {
    runs.forEach((run, repeat) => cpSync(run, join(folder, `runs/${at}/${repeat + 1}`), { recursive: true }));
    return { ...blank, ...variant, folder: String(at), finished: runs.length };
  });
  const set = { ...manifest, name, repeats: variants[0].runs.length, variants: stored };
  writeFileSync(join(folder, "loopscope-set.json"), JSON.stringify(set));
  return folder;
}

export const reportOf = (folder, ...options) => makePage("report", folder, ...options);

export const compare = (...folders) => makePage("compare", ...folders);

const made = new Map();

/** Gives the page's address and the data in it. */
function makePage(...args) {
  const key = args.join("\n");
  if (!made.has(key)) made.set(key, writePage(args));
  return made.get(key);
}

function writePage(args) {
  const file = join(mkdtempSync(join(scratch, "page-")), "report.html");
  execFileSync(loopscope, [...args, "-o", file], { stdio: "pipe" });
  const [, json] = /id="data">([^<]*)</.exec(readFileSync(file, "utf8"));
  return { url: pathToFileURL(file).href, data: JSON.parse(json) };
}

/** The route of every view, with one loop's and one function's. */
export function routes({ data }) {
  const loop = data.hot_loops.slice(0, 1).map(([, id]) => `loop/${id}`);
  const optional = [data.roofline && "roofline", data.calls && "calls", data.functions.length > 0 && "function/0"];
  const always = ["", "findings", "tree", "tree?rows=loops-only", "threads", "machine", "run"];
  return [...always, ...loop, ...optional.filter(Boolean)];
}
