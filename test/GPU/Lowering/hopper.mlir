// RUN: attn-opt %s --attn-gpu-lower-launches=gpu=sm_90a --attn-gpu-print-ptx -o /dev/null | FileCheck %s

// CHECK:      .version 8.0
// CHECK-NEXT: .target sm_90a
// CHECK:      .extern .shared .align 1024 .b8 [[SHARED:[a-z_0-9]+]][];
// CHECK:      .entry attn_tile_0(
// CHECK:        .param .align 64 .b8 attn_tile_0_param_{{.}}[128]
// CHECK:      .maxntid 128
// The map is used where it lies, and shared addresses have 32 bits.
// CHECK-NOT:    .local
// CHECK-DAG:    cvta.param
// CHECK-DAG:    mov.b32 %r{{[0-9]+}}, [[SHARED]];
// CHECK:        cp.async.bulk.tensor.2d
// CHECK:        mbarrier.try_wait.parity
// CHECK:        ld.shared.b32 %r{{[0-9]+}}, [%r
// CHECK:        st.global.b32
!tensor = memref<?x64xbf16, strided<[?, 1]>>
!shared = memref<?xi8, #gpu.address_space<workgroup>>
func.func @tile(%k: !tensor, %out: memref<?xi32, strided<[1]>>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %tileBytes = arith.constant 8192 : i32
  %bytes = arith.constant 8200 : i32
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %k
      : !tensor -> memref<bf16>, index, index, index, index, index
  %address = memref.extract_aligned_pointer_as_index %k : !tensor -> index
  %stride = arith.muli %strides#0, %c2 : index
  %map = kernel.tensor_map %address sizes [%c64, %sizes#0] strides [%stride]
      box [64, 64] {element_bytes = 2, swizzle = 128} : !llvm.ptr
  %blocks = kernel.workers
  gpu.launch blocks(%b, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %memory = gpu.dynamic_shared_memory : !shared
    %start = memref.extract_aligned_pointer_as_index %memory : !shared -> index
    %start32 = arith.index_cast %start : index to i32
    %tile = llvm.inttoptr %start32 : i32 to !llvm.ptr<3>
    %full = llvm.getelementptr %tile[8192] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
    %first = arith.cmpi eq, %t, %c0 : index
    scf.if %first {
      nvvm.mbarrier.init %full, %one : !llvm.ptr<3>, i32
      nvvm.mbarrier.arrive.expect_tx %full, %tileBytes : !llvm.ptr<3>, i32
      %to = llvm.addrspacecast %tile : !llvm.ptr<3> to !llvm.ptr<7>
      nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map, %full,
          box[%zero, %zero] : !llvm.ptr<7>, !llvm.ptr
    }
    gpu.barrier
    nvvm.mbarrier.try_wait.parity %full, %zero, %bytes : !llvm.ptr<3>, i32, i32
    %lane = arith.index_cast %t : index to i32
    %mine = llvm.getelementptr %tile[%lane] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    %word = llvm.load %mine : !llvm.ptr<3> -> i32
    memref.store %word, %out[%t] : memref<?xi32, strided<[1]>>
    gpu.terminator
  }
  return
}
