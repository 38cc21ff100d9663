// RUN: %python %S/Inputs/make_files.py %t
// DEFINE: %{run} = attn-run %S/Inputs/scale.mlir --target reference
// DEFINE: %{show} = --outputs %t/result && %python %S/Inputs/show.py %t/result

// Metadata and other tensors are ignored, and inputs may come from several files.
// RUN: %{run} --inputs %t/good %{show} | FileCheck %s --check-prefix=F32
// RUN: %{run} --inputs %t/only_x --inputs %t/all_but_x %{show} | FileCheck %s --check-prefix=F32
// F32: out float32 {{\[}}[1.0, 2.0, 4.0], [2.5, 5.0, 8.5]]

// RUN: %{run} --inputs %t/bf16 %{show} | FileCheck %s --check-prefix=BF16
// BF16: out bfloat16 {{\[}}[1.0, 2.0, 4.0], [2.5, 5.0, 8.5]]

// --set outranks a file.
// RUN: %{run} --inputs %t/good --set by=2,shift=-1 %{show} | FileCheck %s --check-prefix=SET
// SET: out float32 {{\[}}[-1.0, 3.0, 11.0], [5.0, 15.0, 29.0]]

// RUN: %{run} --inputs %t/good | FileCheck %s --check-prefix=SUMMARY
// SUMMARY: out: f32[2, 3]

// A link or a pipe is written through, not replaced.
// RUN: ln -s result %t/link && %{run} --inputs %t/good --outputs %t/link && test -L %t/link
// RUN: %python %S/Inputs/show.py %t/result | FileCheck %s --check-prefix=F32
// RUN: %{run} --inputs %t/good --outputs /dev/stdout | cmp - %t/result
