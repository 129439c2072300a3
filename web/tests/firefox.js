// Drives Firefox by Marionette, its own protocol of JSON messages, each after its length and a colon.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

/** A free port, and none of the requests that a new profile makes. */
const PREFERENCES = {
  "marionette.port": 0,
  "network.dns.disabled": true,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "fission.autostart": false,
  "dom.ipc.processPrelaunch.enabled": false,
};

/** Starts Firefox for the length of the test `t`, and gives a function that sends it a command of WebDriver. */
export async function firefox(t) {
  const profile = mkdtempSync(join(tmpdir(), "loopscope-firefox-"));
  const lines = Object.entries(PREFERENCES).map(([name, value]) => `user_pref("${name}", ${value});\n`);
  writeFileSync(join(profile, "user.js"), lines.join(""));
  const options = { stdio: "ignore", detached: true, env: { ...process.env, HOME: profile } };
  const child = spawn("firefox-esr", ["--headless", "--marionette", "--no-remote", "--profile", profile], options);
  await once(child, "spawn");
  const ended = once(child, "exit");
  t.after(async () => {
    if (child.exitCode === null) process.kill(-child.pid, "SIGKILL");
    await ended;
    rmSync(profile, { recursive: true, maxRetries: 5 });
  });

  const file = join(profile, "MarionetteActivePort");
  while (!(existsSync(file) && readFileSync(file, "utf8"))) {
    if (child.exitCode !== null) throw new Error(`Firefox ended with status ${child.exitCode}`);
    await setTimeout(50);
  }
  const socket = connect(Number(readFileSync(file, "utf8")), "127.0.0.1");
  const incoming = messages(socket);
  await incoming.next();
  let sent = 0;
  async function send(command, parameters = {}) {
    const text = JSON.stringify([0, ++sent, `WebDriver:${command}`, parameters]);
    socket.write(`${Buffer.byteLength(text)}:${text}`);
    const [, , error, result] = (await incoming.next()).value;
    if (error) throw new Error(`${command}: ${error.message}`);
    return result?.value;
  }
  await send("NewSession");
  return send;
}

async function* messages(socket) {
  let held = Buffer.alloc(0);
  for await (const chunk of socket) {
    held = Buffer.concat([held, chunk]);
    for (let colon; (colon = held.indexOf(":")) > 0; ) {
      const end = colon + 1 + Number(held.subarray(0, colon));
      if (held.length < end) break;
      yield JSON.parse(held.subarray(colon + 1, end));
      held = held.subarray(end);
    }
  }
}
