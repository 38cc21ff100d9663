// Each mistake gets a clear message, and the output file stays as it was.

// RUN: %python %S/Inputs/make_files.py %t
// RUN: mkdir %t/folder && cp %t/out %t/folder/result
// DEFINE: %{run} = not attn-run %S/Inputs/scale.mlir --outputs %t/folder/result
// DEFINE: %{says} = 2>&1 | FileCheck %s --check-prefix

// RUN: not attn-run %s --outputs %t/folder/result %{says} SPEC
attn.graph @typo(%x: float[N]) -> (out) {
  // SPEC: attn-run-errors.mlir:[[@LINE+1]]:{{[0-9]+}}: error: {{.*}}sofmax
  %y = attn.sofmax "n" %x over "n"
  attn.return %y
}

// Tensors that do not fit the spec.
// RUN: %{run} --inputs %t/misspelt %{says} MISSING
// MISSING: error: the input w is missing; the inputs are x, w, by, shift
// MISSING-NEXT: {{.*}}misspelt holds W, by, shift, x
// RUN: %{run} --inputs %t/misshapen %{says} SHAPE
// SHAPE: error: x has N = 3 but w has N = 2
// RUN: %{run} --inputs %t/wrong_rank %{says} RANK
// RANK: error: w must have 1 axis, [N], but has shape [2, 3]
// RUN: %{run} --inputs %t/mistyped %{says} TYPE
// TYPE: error: w must be a float (f32, bf16, f16 or f64) but is i32
// RUN: %{run} --inputs %t/unsupported %{says} COMPLEX
// COMPLEX: w has the unsupported type C64
// RUN: %{run} --inputs %t/good --inputs %t/only_x %{says} TWICE
// TWICE: error: x is in both {{.*}}good and {{.*}}only_x

// Broken files.
// RUN: %{run} --inputs %t/absent %{says} ABSENT
// ABSENT: error: cannot read {{.*}}absent: No such file
// RUN: %{run} --inputs %t/empty %{says} CUT
// RUN: %{run} --inputs %t/cut_header %{says} CUT
// RUN: %{run} --inputs %t/cut_data %{says} CUT
// CUT: error: {{.*}} is truncated
// RUN: %{run} --inputs %t/text %{says} TEXT
// TEXT: is not a safetensors file
// RUN: %{run} --inputs %t/not_json %{says} JSON
// JSON: the header is not JSON
// RUN: %{run} --inputs %t/deep %{says} DEEP
// DEEP: nests deeper than the limit of 32
// RUN: %{run} --inputs %t/no_shape %{says} FIELD
// FIELD: missing value at x.shape
// RUN: %{run} --inputs %t/float_shape %{says} WHOLE
// WHOLE: expected uint64_t at x.shape[0]
// RUN: %{run} --inputs %t/backwards %{says} OFFSETS
// OFFSETS: x has the invalid data_offsets [4, 0]
// RUN: %{run} --inputs %t/overlapping %{says} OVERLAP
// OVERLAP: the data of x and w overlap
// RUN: %{run} --inputs %t/oversized %{says} BYTES
// BYTES: x has 8 bytes, but F32 [100, 100] needs 40000
// RUN: %{run} --inputs %t/overflowing %{says} HUGE
// HUGE: x: the shape [1099511627776, 1099511627776] is too large

// Bad flags.
// RUN: %{run} --random B=2 %{says} SIZE
// SIZE: error: --random needs a value for N
// RUN: %{run} --random B=-2,N=3 %{says} NEGATIVE
// NEGATIVE: error: --random: B must be a whole number
// RUN: %{run} --random B=1000000000,N=10000000 %{says} MEMORY
// MEMORY: error: out of memory
// RUN: %{run} --inputs %t/good --set shift=0.5 %{says} SCALAR
// SCALAR: error: --set: shift must be an integer, not '0.5'
// RUN: %{run} --inputs %t/good --set cap=1 %{says} NAME
// NAME: error: --set: there is no input named 'cap'
// RUN: %{run} --inputs %t/good --wrt x %{says} WRT
// WRT: error: --wrt needs --grad
// RUN: %{run} --inputs %t/good --grad --wrt shift %{says} INTEGER
// INTEGER: error: the input 'shift' is an integer, so it has no derivative
// RUN: %{run} --inputs %t/good --grad --wrt y %{says} UNKNOWN
// UNKNOWN: error: there is no input named 'y' to differentiate; the float inputs are x
// RUN: %{run} --inputs %t/good --target tpu %{says} TARGET
// TARGET: error: unknown target 'tpu'

// A mismatch is found after the results have been written.
// RUN: %{run} --inputs %t/good --target reference --expect %t/out_wrong %{says} LATE
// LATE: error: the results differ

// RUN: cmp %t/out %t/folder/result
// RUN: ls -A %t/folder | FileCheck %s --check-prefix LEFT --implicit-check-not partial
// LEFT: result

// RUN: not attn-run %S/Inputs/scale.mlir --inputs %t/good --outputs %t/absent/result %{says} WRITE
// WRITE: error: cannot write {{.*}}absent/result: No such file

// RUN: sh -c 'attn-run %S/Inputs/scale.mlir; test $? = 1'
