// Which rows of a tree the reader has opened or shut, kept in the URL.

import { recall, recallList, remember } from "#state";

export class Folds {
  #open = new Set(recallList("open"));
  #shut = new Set(recallList("shut"));

  /**
   * @param {string} id
   * @param {boolean} usually
   */
  isOpen(id, usually) {
    const all = recall("all");
    return this.#open.has(id) || (!this.#shut.has(id) && (all === null ? usually : all === "open"));
  }

  /**
   * @param {string} id
   * @param {boolean} open
   */
  set(id, open) {
    (open ? this.#shut : this.#open).delete(id);
    (open ? this.#open : this.#shut).add(id);
    this.#store();
  }

  /** @param {"open" | "shut" | null} all Null goes back to what the view opens by itself. */
  setAll(all) {
    this.#open.clear();
    this.#shut.clear();
    remember("all", all);
    this.#store();
  }

  #store() {
    remember("open", [...this.#open]);
    remember("shut", [...this.#shut]);
  }
}
