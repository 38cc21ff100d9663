// RUN: split-file %s %t
// DEFINE: %{run} = attn-run --target reference --outputs %t/out
// RUN: %{run} %t/exclusion && %python %S/../Tools/Inputs/show.py %t/out | FileCheck %s
// RUN: not %{run} %t/fault 2>&1 | FileCheck %s --check-prefix FAULT
// RUN: not %{run} %t/position --random N=4 2>&1 | FileCheck %s --check-prefix POSITION

// How exclusion and faults travel.

//--- exclusion
attn.graph @exclusion() -> (a_weights, b_lse, c_sums, d_filled, e_running, f_lazy, g_gathered) {
  %nan = attn.map "t" (if t == 2 then 0 / 0 else t + 1) sizes (t = 3)
  %scores = attn.map "qt" (0 * %nan[t]) sizes (q = 3)
  %masked = attn.mask "qt" %scores where (t < q)
  // CHECK: a_weights {{.*}} {{\[}}[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.5, 0.5, 0.0]]
  // CHECK: b_lse {{.*}} [-inf, 0.0, 0.693
  %weights, %lse = attn.softmax "qt" %masked over "t"
  // CHECK: c_sums {{.*}} [0.0, 1.0, 1.5]
  %sums = attn.einsum "qt,t->q" %weights, %nan
  // CHECK: d_filled {{.*}} [1.0, 2.0, -1.0]
  %filled = attn.mask "t" %nan where (t < 2) fill -1
  // CHECK: e_running {{.*}} [-inf, 1.0, 2.0, 2.0]
  %finite = attn.mask "t" %nan where (%nan == %nan)
  %padded = attn.pad "t" %finite along "t" before 1 excluded
  %running = attn.scan max "t" %padded over "t"
  // CHECK: f_lazy {{.*}} [0.0, 1.0, 2.0]
  %lazy = attn.map "t" (if t > 0 then %nan[t - 1] else 0) sizes (t = 3)
  // CHECK: g_gathered {{.*}} [0.0, 1.0, 2.0]
  %shifted = attn.map "t" (%nan[t - 1]) sizes (t = 3)
  %gathered = attn.mask "t" %shifted where (t > 0)
  attn.return %weights, %lse, %sums, %filled, %running, %lazy, %gathered
}

//--- fault
attn.graph @fault() -> (out) {
  %ramp = attn.map "t" (t) sizes (t = 3)
  // FAULT: fault:4: an index into axis 0 of %ramp is out of range in %shifted
  %shifted = attn.map "t" (%ramp[t - 1]) sizes (t = 3)
  %total = attn.reduce sum "t" %shifted over "t"
  attn.return %total
}

//--- position
attn.graph @position(%cache: float[N]) -> (out) {
  // POSITION: position:3: an index into axis 0 of cache is out of range in %new
  %new = attn.update "n" %cache[n + 1] = %cache
  attn.return %new
}
