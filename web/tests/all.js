// Runs all the test files in one process, so that they share the browser and the reports. Each also runs by itself.

import { readdirSync } from "node:fs";
import { describe } from "node:test";
import "./harness.js";

for (const name of readdirSync(new URL(".", import.meta.url)).filter((file) => file.endsWith(".test.js"))) {
  describe(name, () => import(`./${name}`));
}
