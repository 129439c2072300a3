import assert from "node:assert/strict";
import { test } from "node:test";
import { counted, format, share } from "#format";

const plain = (text) => text.replace("\u202f", " ");

test("what was not measured is a dash, and only a true zero reads as zero", () => {
  const texts = [null, 0, 0.0001, 0.0006].map((value) => plain(format(value, "seconds")));
  assert.deepEqual(texts, ["–", "0.000 s", "<0.001 s", "0.001 s"]);
  assert.equal(share(0, 0), "–");
  assert.equal(share(null, 1), "–");
  assert.equal(plain(share(1, 8)), "12.5 %");
});

test("large figures lose their decimals, so that they fit their column", () => {
  assert.equal(plain(format(460800.25, "seconds")), "460,800 s");
  assert.equal(format(64, "ratio"), "64.00×");
  assert.deepEqual([counted(1, "loop"), counted(1200, "loop")], ["1 loop", "1,200 loops"]);
});
