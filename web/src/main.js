// The entry point: reads the embedded data and shows it.

import { runSite } from "#run/site";
import { mount } from "#shell";

mount(runSite(JSON.parse(document.getElementById("data")?.textContent ?? "")));
