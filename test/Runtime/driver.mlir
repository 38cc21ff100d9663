// attn-run on a GPU, through the mock driver.

// DEFINE: %{mock} = env LD_LIBRARY_PATH=%{build_dir}/test/Runtime/mock CUDA_VISIBLE_DEVICES=0
// DEFINE: %{run} = attn-run %s --random N=100 --target cuda
// DEFINE: %{says} = 2>&1 | FileCheck %s --check-prefix
attn.graph @scale(%x: float[N], %by: f32) -> (out) {
  %o = attn.map "n" (%x * %by)
  attn.return %o
}

// RUN: %{mock} %{run} --explain --check --bench --bench-seconds 0 %{says} ALL
// ALL: @scale on sm_90a, with N=100
// ALL: 1. loop of %o -> out
// ALL: launch: {{[0-9]+}} blocks of {{[0-9]+}} threads
// ALL: workspace: 0 bytes
// ALL: against the reference {{.*}}: ok
// ALL: {"best_ms":

// RUN: %{mock} %{run} --gpu sm_80 --explain --check %{says} OLDER
// OLDER: @scale on sm_80
// RUN: %{mock} not %{run} --gpu sm_100 %{says} NEWER
// NEWER: error: code for sm_100 cannot run on Mock 0, which is sm_90
// RUN: %{mock} not %{run} --gpu volta %{says} UNKNOWN
// UNKNOWN: error: unknown GPU architecture 'volta'
// RUN: not attn-run %s --random N=1 --gpu sm_80 %{says} CPU
// CPU: error: the GPU architecture sm_80 needs the target cuda or cuda-sim

// RUN: %{mock} CUDA_VISIBLE_DEVICES= not %{run} %{says} NO-GPU
// NO-GPU: error: the cuda target needs an NVIDIA GPU, and the driver finds none

// An empty file hides any driver that this machine has.
// RUN: mkdir -p %t && touch %t/libcuda.so.1
// RUN: env LD_LIBRARY_PATH=%t not %{run} %{says} NO-DRIVER
// NO-DRIVER: error: the cuda target needs NVIDIA's driver
