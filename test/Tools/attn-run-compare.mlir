// RUN: %python %S/Inputs/make_files.py %t
// DEFINE: %{run} = attn-run %S/Inputs/scale.mlir --target reference
// DEFINE: %{says} = 2>&1 | FileCheck %s --check-prefix

// RUN: %{run} --inputs %t/good --expect %t/out %{says} SAME
// SAME: out: error 0.0e+00 against {{.*}} (tolerance 2.0e-05): ok

// RUN: not %{run} --inputs %t/good --expect %t/out_wrong %{says} WRONG
// WRONG: out: error 1.2e-03 against {{.*}}: MISMATCH
// WRONG: out[1, 2] is 8.5, not 8.51
// RUN: %{run} --inputs %t/good --expect %t/out_wrong --tolerance 0.01
// RUN: %{run} --inputs %t/bf16 --expect %t/out_wrong

// RUN: not %{run} --inputs %t/good --expect %t/out_misshapen %{says} SHAPE
// SHAPE: out has shape [2, 3], but [3, 2] in
// RUN: not %{run} --inputs %t/good --expect %t/good %{says} NONE
// NONE: holds none of the results out

// A NaN matches a NaN and nothing else.
// RUN: %{run} --inputs %t/nan --expect %t/out_nan
// RUN: not %{run} --inputs %t/nan --expect %t/out %{says} KIND
// RUN: not %{run} --inputs %t/nan --expect %t/out_inf %{says} KIND
// RUN: not %{run} --inputs %t/good --expect %t/out_nan %{says} KIND
// KIND: out: error inf

// A fill may be rounded, but does not hide other errors.
// RUN: %{run} --inputs %t/fill --expect %t/out_fill
// RUN: not %{run} --inputs %t/fill --expect %t/out_fill_wrong %{says} FILL
// FILL: out[1, 0] is 2.5, not 0
