// The entry point: reads the embedded data and shows it.

import { comparisonSite } from "#comparison/site";
import { runSite } from "#run/site";
import { mount } from "#shell";

const page = JSON.parse(document.getElementById("data")?.textContent ?? "");
mount(page.kind === "comparison" ? await comparisonSite(page) : runSite(page));
