// RUN: attn-opt %s --attn-gpu-lower-launches --attn-gpu-print-ptx -o /dev/null | FileCheck %s
// RUN: not attn-opt %s --attn-gpu-lower-launches=gpu=sm_75 2>&1 | FileCheck %s --check-prefix=OLD

// OLD: unknown GPU architecture 'sm_75'

// CHECK:      .version 7.0
// CHECK-NEXT: .target sm_80
// CHECK-LABEL: .entry attn_a_b_0(
// CHECK-NOT:    .local
// CHECK:        ld.global
// CHECK:        st.shared
// CHECK:        bar.sync
// CHECK:        ld.shared
// CHECK:        shfl.sync.bfly
// CHECK:        st.global
!tile = memref<16x16xf16, #gpu.address_space<workgroup>>
!shared = memref<?xi8, #gpu.address_space<workgroup>>
func.func @"a.b"(%x: memref<?x16xf16, strided<[?, 1]>>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %one = arith.constant 1 : i32
  %width = arith.constant 32 : i32
  %bytes = arith.constant 512 : i32
  %out = memref.alloc(%n) : memref<?xf32>
  gpu.launch blocks(%b, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %slot = memref.alloca() : memref<f32>
    %memory = gpu.dynamic_shared_memory : !shared
    %tile = memref.view %memory[%c0][] : !shared to !tile
    %loaded = memref.load %x[%t, %c0] : memref<?x16xf16, strided<[?, 1]>>
    memref.store %loaded, %tile[%t, %c0] : !tile
    gpu.barrier
    %half = memref.load %tile[%c1, %c0] : !tile
    %mine = arith.extf %half : f16 to f32
    memref.store %mine, %slot[] : memref<f32>
    %kept = memref.load %slot[] : memref<f32>
    %other, %valid = gpu.shuffle xor %kept, %one, %width : f32
    memref.store %other, %out[%b] : memref<?xf32>
    gpu.terminator
  }
  return
}
