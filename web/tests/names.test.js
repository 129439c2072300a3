import assert from "node:assert/strict";
import { test } from "node:test";
import { brief, learnNames, shorten } from "#names";

const kernel = (operation, type) =>
  `Eigen::internal::dense_assignment_loop<Eigen::internal::generic_dense_assignment_kernel<Eigen::Matrix<${type}, ` +
  `-1, 1>, Eigen::CwiseBinaryOp<Eigen::internal::${operation}<${type}, ${type}>, Eigen::Matrix<${type}, -1, 1> ` +
  `const> >, 3, 0>::run(Eigen::internal::kernel&)`;
const FAMILIES = [
  ["double", "float", "int"].map((type) => `sim::Field<${type}>::operator=(sim::Field<${type}> const&)`),
  [kernel("scalar_sum_op", "double"), kernel("scalar_sum_op", "float"), kernel("scalar_product_op", "double")],
  ["LAMMPS_NS::PairLJCut::compute", "LAMMPS_NS::PairEAM::compute", "LAMMPS_NS::ComputeTemp::compute"],
  ["ggml_gemv_q4_b32_8x8_q8_0_lut_avx", "ggml_gemv_q4_b32_8x8_q8_0_lut_sse", "ggml_gemm_q4_b32_8x8_q8_0_lut_avx"],
  ["solver::advance(int)", "solver::advance(int, double)", "solver::advance(int) const"],
  ["relax_the_whole_grid [omp region 0]", "relax_the_whole_grid [omp region 1]", "relax_the_whole_grid"],
  ["thread-pool-background-worker-1", "thread-pool-background-worker-12", "thread-pool-background-worker-2"],
];
learnNames(FAMILIES.flat());
const within = (length) => (name) => shorten(name, (text) => text.length <= length);

test("names fit any room and still differ", () => {
  for (let length = 24; length < 130; length++) {
    const shown = FAMILIES.flat().map(within(length));
    assert.equal(new Set(shown).size, shown.length, shown.join("\n"));
    assert.ok(shown.every((text) => text.length <= length), shown.join("\n"));
  }
});

test("parameters and namespaces go before the method and what tells it apart", () => {
  assert.equal(within(26)(FAMILIES[0][0]), "…Field<double>::operator=");
  assert.equal(brief(FAMILIES[0][1]), "sim::Field<float>::operator=");
  assert.equal(within(20)(FAMILIES[2][0]), "…PairLJCut::compute");
  assert.match(brief(FAMILIES[1][2]), /dense_assignment_loop<.*scalar_product_op.*>::run/);
});

test("a name that fits stays whole, and one without words or with open brackets is cut too", () => {
  assert.equal(brief("main"), "main");
  for (const name of ["<".repeat(99), "x".repeat(2000), `a<${"b(".repeat(60)}`, `${"c>".repeat(60)}`]) {
    assert.ok(within(20)(name).length <= 20, name);
  }
});
