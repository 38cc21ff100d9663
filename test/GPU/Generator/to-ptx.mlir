// RUN: attn-opt %s --attn-gpu-to-nvvm -o %t
// RUN: FileCheck %s --input-file %t --check-prefix=NVVM
// RUN: attn-opt %t --attn-gpu-to-ptx=gpu=sm_86 --attn-gpu-print-ptx -o /dev/null | FileCheck %s --check-prefix=PTX

// NVVM: nvvm.read.ptx.sreg.tid.x
// NVVM: nvvm.barrier0
// NVVM: llvm.store

// PTX: .target sm_86
// PTX: .entry number
// PTX: %tid.x
// PTX: st.global
gpu.module @kernels {
  llvm.func @number(%out: !llvm.ptr<1>) attributes {nvvm.kernel} {
    %thread = gpu.thread_id x
    gpu.barrier
    %number = arith.index_cast %thread : index to i32
    llvm.store %number, %out : i32, !llvm.ptr<1>
    llvm.return
  }
}
