// RUN: %python %S/Inputs/make_files.py %t
// DEFINE: %{run} = attn-run %S/Inputs/scale.mlir --target reference

// The seed alone decides the data.
// RUN: %{run} --random B=300,N=300 --outputs %t/a && %{run} --random B=300,N=300 --outputs %t/b
// RUN: cmp %t/a %t/b
// RUN: %{run} --random B=300,N=300 --seed 1 --outputs %t/b && not cmp %t/a %t/b

// RUN: %{run} --random B=4,N=5 --float f16 | FileCheck %s --check-prefix=HALF
// HALF: out: f16[4, 5]

// Given inputs fix their sizes, and must agree with the others.
// RUN: %{run} --inputs %t/all_but_x --random B=7 | FileCheck %s --check-prefix=GIVEN
// GIVEN: out: f32[7, 3]
// RUN: not %{run} --inputs %t/only_x --random N=4 2>&1 | FileCheck %s --check-prefix=CLASH
// CLASH: the request has N = 4 but x has N = 3

// Made-up integers are valid indices.
// RUN: attn-run %s --target reference --random P=3,N=1000,...=2 | FileCheck %s --check-prefix=GATHER
// GATHER: out: f32[2, 1000]
attn.graph @gather(%pool: float[P], %at: i32[...,N]) -> (out) {
  %y = attn.map "...n" (%pool[%at])
  attn.return %y
}
