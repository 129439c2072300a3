// Which rows of a tree are visible, and in what order.

/**
 * @template N
 * @typedef {object} Row
 * @property {N} node
 * @property {Row<N> | null} parent
 * @property {number} depth
 * @property {boolean | null} open Null for a leaf.
 * @property {number} position Among its siblings, from 1.
 * @property {number} siblings
 */

/**
 * @template N
 * @param {N[]} roots
 * @param {object} tree
 * @param {(node: N) => N[]} tree.children
 * @param {(node: N) => boolean} tree.isOpen
 * @param {((a: N, b: N) => number) | null} tree.compare Orders siblings.
 */
export function visibleRows(roots, { children, isOpen, compare }) {
  /** @type {Row<N>[]} */
  const rows = [];
  /** @type {(nodes: N[], parent: Row<N> | null) => void} */
  function add(nodes, parent) {
    const depth = parent ? parent.depth + 1 : 0;
    (compare ? nodes.toSorted(compare) : nodes).forEach((node, at) => {
      const inner = children(node);
      const open = inner.length > 0 ? isOpen(node) : null;
      const row = { node, parent, depth, open, position: at + 1, siblings: nodes.length };
      rows.push(row);
      if (open) add(inner, row);
    });
  }
  add(roots, null);
  return rows;
}

/**
 * A search keeps its matches, all that they hold, and the ancestors that lead to them.
 * @template N
 * @param {N[]} roots
 * @param {(node: N) => N[]} children
 * @param {(node: N) => boolean} matches
 */
export function search(roots, children, matches) {
  /** @type {Set<N>} */
  const kept = new Set();
  /** @type {Set<N>} */
  const leading = new Set();
  /** @type {(node: N, inMatch: boolean) => boolean} */
  function visit(node, inMatch) {
    const matched = matches(node);
    const leads = children(node).filter((child) => visit(child, inMatch || matched)).length > 0;
    if (leads) leading.add(node);
    if (inMatch || matched || leads) kept.add(node);
    return matched || leads;
  }
  for (const root of roots) visit(root, false);
  return { kept, leading };
}

/**
 * The nodes from a root down to the first that matches, or none.
 * @template N
 * @param {N[]} roots
 * @param {(node: N) => N[]} children
 * @param {(node: N) => boolean} matches
 * @returns {N[]}
 */
export function pathTo(roots, children, matches) {
  for (const node of roots) {
    if (matches(node)) return [node];
    const below = pathTo(children(node), children, matches);
    if (below.length > 0) return [node, ...below];
  }
  return [];
}

const collator = new Intl.Collator("en", { numeric: true });

/**
 * What was not measured comes last in both directions.
 * @template N
 * @param {(node: N) => number | string | null} key
 * @param {boolean} descending
 * @returns {(a: N, b: N) => number}
 */
export function ordering(key, descending) {
  return (a, b) => {
    const [x, y] = [key(a), key(b)];
    if (x === null || y === null) return Number(x === null) - Number(y === null);
    const order = typeof x === "number" && typeof y === "number" ? x - y : collator.compare(String(x), String(y));
    return descending ? -order : order;
  };
}
