// RUN: attn-opt %s --attn-gpu-lower-launches --attn-gpu-print-ptx -o /dev/null | FileCheck %s
// RUN: not attn-opt %s --attn-gpu-lower-launches=gpu=sm_75 2>&1 | FileCheck %s --check-prefix=OLD

// OLD: unknown GPU architecture 'sm_75'

// CHECK:      .version 7.0
// CHECK-NEXT: .target sm_80
// CHECK-LABEL: .entry attn_a_b_0(
// CHECK-NOT:    .local
// CHECK:        cp.async.cg.shared.global [%r
// CHECK:        cp.async.wait_group 0
// CHECK:        ldmatrix.sync.aligned.m8n8.x4.shared.b16
// CHECK:        mma.sync.aligned.m16n8k16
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
  %zeros = arith.constant dense<0.0> : vector<2x2xf32>
  %out = memref.alloc(%n) : memref<?xf32>
  gpu.launch blocks(%b, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %slot = memref.alloca() : memref<f32>
    %memory = gpu.dynamic_shared_memory : !shared
    %tile = memref.view %memory[%c0][] : !shared to !tile
    %copy = nvgpu.device_async_copy %x[%t, %c0], %tile[%t, %c0], 8 {bypassL1}
        : memref<?x16xf16, strided<[?, 1]>> to !tile
    %group = nvgpu.device_async_create_group %copy
    nvgpu.device_async_wait %group
    gpu.barrier
    %a = nvgpu.ldmatrix %tile[%t, %c0] {numTiles = 4 : i32, transpose = false}
        : !tile -> vector<4x2xf16>
    %row = vector.extract %a[0] : vector<2xf16> from vector<4x2xf16>
    %k = vector.broadcast %row : vector<2xf16> to vector<2x2xf16>
    %s = nvgpu.mma.sync(%a, %k, %zeros) {mmaShape = [16, 8, 16]}
        : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
    %mine = vector.extract %s[1, 1] : f32 from vector<2x2xf32>
    memref.store %mine, %slot[] : memref<f32>
    %kept = memref.load %slot[] : memref<f32>
    %other, %valid = gpu.shuffle xor %kept, %one, %width : f32
    memref.store %other, %out[%b] : memref<?xf32>
    gpu.terminator
  }
  return
}
