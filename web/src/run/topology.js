// A node's sockets, NUMA nodes, caches and cores, each inside the smallest other that has all of its CPUs.

import { groupBy } from "#lists";

/** @import { Cpu, Topology } from "../../data.js" */

/**
 * @typedef {object} Part
 * @property {string[]} labels Of all that has just these CPUs, as a socket and its last cache.
 * @property {boolean} isCore
 * @property {Cpu[]} cpus
 * @property {Part[]} parts Together they have all of its CPUs, unless it is a core.
 */

/**
 * The whole node.
 * @param {Topology} topology
 * @returns {Part}
 */
export function partsOf({ cpus, caches }) {
  /** @type {(noun: string, of: (cpu: Cpu) => number | null) => {label: string, cpus: Cpu[]}[]} */
  const by = (noun, of) =>
    [...groupBy(cpus, of)].flatMap(([id, members]) => (id === null ? [] : { label: `${noun} ${id}`, cpus: members }));
  const byId = new Map(cpus.map((cpu) => [cpu.id, cpu]));
  const ofCaches = caches
    .toSorted((a, b) => b.level - a.level)
    .map(({ level, bytes, cpus: ids }) => ({
      label: `L${level} ${size(bytes)}`,
      cpus: ids.flatMap((id) => byId.get(id) ?? []),
    }));
  // A CPU whose core is not known stands alone.
  const cores = [...groupBy(cpus, (cpu) => cpu.core ?? -1 - cpu.id)].map(([core, members], at) => ({
    label: core < 0 ? "" : `Core ${at}`,
    cpus: members,
  }));
  const all = [...by("Socket", (cpu) => cpu.socket), ...by("NUMA node", (cpu) => cpu.numa_node), ...cores, ...ofCaches];
  const isCore = new Set(cores);
  const parts = [...groupBy(all, (one) => one.cpus.map(({ id }) => id).join()).values()].map((alike) => ({
    labels: alike.map(({ label }) => label).filter(Boolean),
    isCore: alike.some((one) => isCore.has(one)),
    cpus: alike[0]?.cpus ?? [],
    parts: [],
  }));
  /** @type {Part} */
  const whole = { labels: [], isCore: false, cpus, parts: [] };
  /** @type {Map<Cpu | undefined, Part>} */
  const innermost = new Map();
  for (const part of parts.sort((a, b) => b.cpus.length - a.cpus.length)) {
    const holder = innermost.get(part.cpus[0]);
    // What lies across two others cannot be drawn as a box, and a virtual machine may claim that.
    if (holder?.isCore || part.cpus.length === 0 || part.cpus.some((cpu) => innermost.get(cpu) !== holder)) {
      if (!part.isCore) continue;
    }
    (holder ?? whole).parts.push(part);
    for (const cpu of part.cpus) innermost.set(cpu, part);
  }
  return inOrder(whole);
}

/**
 * @param {Part} part
 * @returns {Part}
 */
function inOrder(part) {
  return { ...part, parts: part.parts.map(inOrder).sort((a, b) => Number(a.cpus[0]?.id) - Number(b.cpus[0]?.id)) };
}

/** @param {number} bytes */
function size(bytes) {
  return bytes < 2 ** 20 ? `${bytes / 2 ** 10}\u202fKiB` : `${Number((bytes / 2 ** 20).toFixed(2))}\u202fMiB`;
}
