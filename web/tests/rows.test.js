import assert from "node:assert/strict";
import { test } from "node:test";
import { ordering, search, visibleRows } from "#table/rows";

const tree = { a: ["a1", "a2"], a2: ["a2x"], b: ["b1"] };
const children = (name) => tree[name] ?? [];

test("siblings are sorted at each level, and folded rows hide what they hold", () => {
  const compare = ordering((name) => name, true);
  const rows = visibleRows(["a", "b"], { children, isOpen: (name) => name !== "b", compare });
  assert.deepEqual(
    rows.map(({ node, depth, open }) => [node, depth, open]),
    [["b", 0, false], ["a", 0, true], ["a2", 1, true], ["a2x", 2, null], ["a1", 1, null]],
  );
});

test("what was not measured sorts last in both directions", () => {
  const sorted = (descending) => [1, null, 0, 10, 2].sort(ordering((value) => value, descending));
  assert.deepEqual(sorted(true), [10, 2, 1, 0, null]);
  assert.deepEqual(sorted(false), [0, 1, 2, 10, null]);
});

test("a search keeps its matches, what they hold and the way to them", () => {
  const { kept, leading } = search(["a", "b"], children, (name) => name === "a2");
  assert.deepEqual([...kept].sort(), ["a", "a2", "a2x"]);
  assert.deepEqual([...leading], ["a"]);
});
