// A run's functions and loops as one linked tree, with the look-ups that its views share.

import { baseName, format } from "#format";
import { href } from "#shell";
import { choosing } from "#state";

/** @import { Column, PageFunction, PageLoop, RunPage, Series, Thread } from "../../data.js" */

/**
 * A function, or a loop in one.
 * @typedef {object} Code
 * @property {PageFunction} func
 * @property {PageLoop | null} loop
 * @property {[kind: string, id: number]} route
 * @property {Code | null} parent
 * @property {Code[]} children
 */

export class Run {
  /** @param {RunPage} page */
  constructor(page) {
    this.page = page;
    /** @type {Map<number, Code>} */
    this.loops = new Map();
    this.functions = page.functions.map((func, index) => this.#link(func, null, ["function", index], null));
    this.columnIndex = new Map(page.columns.map((column, index) => [column.key, index]));
  }

  /**
   * @param {PageFunction} func
   * @param {PageLoop | null} loop
   * @param {Code["route"]} route
   * @param {Code | null} parent
   * @returns {Code}
   */
  #link(func, loop, route, parent) {
    /** @type {Code} */
    const code = { func, loop, route, parent, children: [] };
    if (loop) this.loops.set(loop.id, code);
    code.children = (loop ?? func).loops.map((inner) => this.#link(func, inner, ["loop", inner.id], code));
    return code;
  }

  /**
   * The inverse of `Code.route`.
   * @param {string | undefined} kind
   * @param {string | undefined} id
   */
  find(kind, id) {
    if (kind === "loop") return this.loops.get(Number(id));
    return kind === "function" ? this.functions[Number(id)] : undefined;
  }

  /**
   * @param {string} key
   * @returns {Column | undefined}
   */
  column(key) {
    return this.page.columns[this.columnIndex.get(key) ?? -1];
  }

  /**
   * @param {Code} code
   * @param {string} key
   */
  value(code, key) {
    const [at, { values }] = [this.columnIndex.get(key) ?? -1, code.loop ?? code.func];
    const own = code.loop?.own_values?.find(([index]) => index === at);
    return own ? own[1] : ((values ?? this.page.unsampled_values)[at] ?? null);
  }

  /**
   * @param {Code} code
   * @param {string} key
   */
  mark(code, key) {
    const column = this.column(key);
    if (column?.estimate || (column?.of_trace && this.value(code, "l1_misses") !== null)) return "~";
    return column?.of_work ? ((code.loop ?? code.func).mark ?? "") : "";
  }

  /**
   * @param {Code} code
   * @param {string} key
   */
  text(code, key) {
    return format(this.value(code, key), this.column(key)?.unit ?? "number", this.mark(code, key));
  }

  /**
   * The other loops with time of their own, less those in which a runtime waits.
   * @param {Code[]} listed
   */
  loopsBeside(listed) {
    const others = [...this.loops.values()].filter((code) => !listed.includes(code) && !code.func.waiting);
    return others.filter((code) => this.value(code, "exclusive_wall_s"));
  }

  /** @param {Code} code */
  moduleName(code) {
    return this.page.modules[code.func.module]?.name ?? "";
  }

  /**
   * Where a function is declared, as "stream.c:210".
   * @param {PageFunction} func
   */
  declaration({ file, line }) {
    const path = this.page.files[file ?? -1]?.path;
    return path === undefined ? null : baseName(path) + (line === null ? "" : `:${line}`);
  }

  /** @param {Code} code */
  compilerOptions(code) {
    return this.page.compilers[code.func.compiler ?? -1]?.options ?? null;
  }

  /** @param {Pick<Series, "func" | "loop">} place */
  codeOf({ func, loop }) {
    return loop === null ? this.functions[func ?? -1] : this.loops.get(loop);
  }

  /**
   * The colour that the timeline gives to `code`, if any.
   * @param {Code} code
   */
  colourOf(code) {
    const series = this.page.timeline.series.find((candidate) => this.codeOf(candidate) === code);
    return series && this.seriesColour(series);
  }

  /** @param {Series} series */
  seriesColour(series) {
    return series.kind === "code" ? `series-${this.page.timeline.series.indexOf(series) % 6}` : series.kind;
  }

  get workNotes() {
    return `FLOPs: ${this.page.work_notes.join(" ")}`;
  }

  /** Also those that are not listed. */
  get threadCount() {
    return this.page.threads.length + this.page.omitted_threads.count;
  }

  /** @param {Thread} thread */
  threadHref({ host, tid }) {
    return choosing(href("threads"), { row: `T${host}-${tid}` });
  }

  /**
   * Thread ids repeat between hosts, so the rank or host comes first where there is one.
   * @param {Thread} thread
   */
  threadLabel({ host, rank, tid }) {
    if (rank !== null) return `rank ${rank} · ${tid}`;
    return this.page.hosts.length > 1 ? `${this.page.hosts[host]?.name} · ${tid}` : `thread ${tid}`;
  }
}

/** @param {Code} code */
export function codeHref(code) {
  return href(...code.route);
}

/**
 * Its row's name in the URL of the tree.
 * @param {Code} code
 */
export function codeId({ route: [kind, id] }) {
  return `${kind[0]}${id}`;
}

/** @param {Code} code */
export function treeHref(code) {
  return choosing(href("tree"), { row: codeId(code), ...(isSampled(code) ? {} : { unsampled: "1" }) });
}

export const ALL_LOOPS = choosing(href("tree"), { rows: "loops-only" });

/** @param {Code} code */
export function codeName({ func, loop }) {
  return loop ? `Loop ${loop.id} - ${loop.place}` : func.short_name;
}

/**
 * The source function that holds `code`.
 * @param {Code} code
 */
export function ownerName({ func, loop }) {
  return loop?.owner ?? func.short_name;
}

/** @param {Code} code */
export function isSampled({ loop }) {
  return !loop || loop.values !== null;
}

/**
 * Whether loops inside it took time, so that its own figures are not those of its whole nest.
 * @param {Code} code
 */
export function isNest({ children }) {
  return children.some(isSampled);
}

/**
 * What sets `code` apart, in a word each.
 * @param {Code} code
 */
export function traits({ func, loop }) {
  const words = loop ? [loop.spins && "spin-wait", loop.irreducible && "irreducible"] : [];
  return [...words, !loop?.spins && func.waiting && "waiting"].filter((word) => word !== false);
}
