// DEFINE: %{run} = attn-run %S/Inputs/scale.mlir --random B=4,N=50

// RUN: %{run} --check | FileCheck %s --check-prefix=COMPARED
// COMPARED: out: error {{.*}} against the reference (tolerance 2.0e-05): ok

// RUN: %{run} --explain --bench --bench-seconds 0 | tail -n 1 | %python -m json.tool \
// RUN:   | FileCheck %s --check-prefix=BENCH
// BENCH: "best_ms":
// BENCH: "median_ms":
// BENCH: "compile_ms":

// RUN: attn-run --version | FileCheck %s --check-prefix=VERSION
// VERSION: attn {{[0-9.]+}} (LLVM 22

// RUN: attn-run --help | FileCheck %s --check-prefix=HELP --implicit-check-not="General options"
// HELP: --inputs=<file>
