// RUN: attn-opt %s --attn-cpu-vectorize --canonicalize | FileCheck %s

// CHECK-LABEL: @sums_stay_in_registers
// CHECK: scf.for {{.*}} -> (vector<16xf32>, vector<16xf32>)
// CHECK-NOT: vector.store
// CHECK: scf.yield
// CHECK-COUNT-2: vector.store
func.func @sums_stay_in_registers(%a: memref<2x?xf32>, %b: memref<?x16xf32>, %c: memref<2x16xf32>) {
  linalg.matmul {cpu.lanes = 16, cpu.unrolled_dims = array<i64: 0>, cpu.vector_dim = 1}
      ins(%a, %b : memref<2x?xf32>, memref<?x16xf32>) outs(%c : memref<2x16xf32>)
  return
}

#each = {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"],
         cpu.lanes = 8, cpu.vector_dim = 0}

// CHECK-LABEL: @contiguous_with_a_scalar_remainder
// CHECK: scf.for {{.*}} step %c8
// CHECK: vector.load
// CHECK: scf.for {{.*}} step %c1
// CHECK: memref.load
func.func @contiguous_with_a_scalar_remainder(%x: memref<?xf32>, %y: memref<?xf32>, %shift: index) {
  linalg.generic #each outs(%y : memref<?xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %j = arith.addi %i, %shift : index
    %value = kernel.load %x[%j] : memref<?xf32>
    linalg.yield %value : f32
  }
  return
}

// CHECK-LABEL: @last_vector_overlaps
// CHECK: scf.if
// CHECK: %[[LAST:.*]] = arith.subi %{{.*}}, %c8
// CHECK: scf.for %[[I:.*]] = {{.*}} step %c8
// CHECK: %[[AT:.*]] = arith.minsi %[[I]], %[[LAST]]
// CHECK: vector.store %{{.*}}[%[[AT]]]
// CHECK-NOT: scf.for
// CHECK: else
// CHECK: scf.for {{.*}} step %c1
func.func @last_vector_overlaps(%y: memref<?xf32>, %value: f32) {
  linalg.generic #each outs(%y : memref<?xf32>) attrs = {cpu.idempotent} {
  ^bb0(%old: f32):
    linalg.yield %value : f32
  }
  return
}

// CHECK-LABEL: @strided_is_gathered
// CHECK: vector.gather
func.func @strided_is_gathered(%x: memref<?xf32, strided<[?]>>, %y: memref<16xf32>) {
  linalg.generic #each outs(%y : memref<16xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %value = kernel.load %x[%i] : memref<?xf32, strided<[?]>>
    linalg.yield %value : f32
  }
  return
}

// CHECK-LABEL: @varying_guard_is_a_mask
// CHECK: vector.maskedload
func.func @varying_guard_is_a_mask(%x: memref<?xf32>, %y: memref<16xf32>, %n: index) {
  linalg.generic #each outs(%y : memref<16xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %inside = arith.cmpi slt, %i, %n : index
    %value = kernel.load %x[%i] if %inside : memref<?xf32>
    linalg.yield %value : f32
  }
  return
}

// CHECK-LABEL: @invariant_load_is_hoisted
// CHECK: memref.load
// CHECK: scf.for
func.func @invariant_load_is_hoisted(%x: memref<f32>, %y: memref<16xf32>) {
  linalg.generic #each outs(%y : memref<16xf32>) {
  ^bb0(%old: f32):
    %scale = kernel.load %x[] : memref<f32>
    %value = arith.mulf %old, %scale : f32
    linalg.yield %value : f32
  }
  return
}

// CHECK-LABEL: @transposes_by_shuffles
// CHECK-NOT: memref.load
// CHECK: vector.shuffle
// CHECK: vector.store {{.*}} vector<8xf32>
func.func @transposes_by_shuffles(%x: memref<16x8xf32>, %y: memref<8x16xf32>) {
  linalg.transpose ins(%x : memref<16x8xf32>) outs(%y : memref<8x16xf32>)
      permutation = [1, 0] {cpu.lanes = 8}
  return
}

// Eight sums across lanes share their shuffles, and are stored in pairs.
// CHECK-LABEL: @two_unrolled_dimensions
// CHECK: scf.for {{.*}} step %c8
// CHECK-COUNT-8: arith.mulf {{.*}} vector<8xf32>
// CHECK: scf.yield
// CHECK-COUNT-4: vector.store {{.*}} vector<2xf32>
func.func @two_unrolled_dimensions(%a: memref<4x64xf32>, %b: memref<2x64xf32>, %c: memref<4x2xf32>) {
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                                 affine_map<(m, n, k) -> (m, n)>]
      {cpu.lanes = 8, cpu.unrolled_dims = array<i64: 0, 1>, cpu.vector_dim = 2}
      ins(%a, %b : memref<4x64xf32>, memref<2x64xf32>) outs(%c : memref<4x2xf32>)
  return
}

// CHECK-LABEL: @backwards_is_a_shuffle
// CHECK-NOT: vector.gather
// CHECK: vector.shuffle {{.*}} [7, 6, 5, 4, 3, 2, 1, 0]
func.func @backwards_is_a_shuffle(%x: memref<?xf32>, %y: memref<16xf32>, %last: index) {
  linalg.generic #each outs(%y : memref<16xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %j = arith.subi %last, %i : index
    %value = kernel.load %x[%j] : memref<?xf32>
    linalg.yield %value : f32
  }
  return
}

// A hot op is a micro-kernel with one loop around it, but not the outermost.
// CHECK-LABEL: @hot_nest
// CHECK: scf.for
// CHECK-NEXT: cpu.micro_kernel
// CHECK-NEXT: scf.for
// CHECK: math.exp
// CHECK-NOT: cpu.micro_kernel
// CHECK: arith.mulf
func.func @hot_nest(%y: memref<64xf32>, %n: index, %step: index) {
  %c0 = arith.constant 0 : index
  scf.for %i = %c0 to %n step %step {
    scf.for %j = %c0 to %n step %step {
      linalg.generic #each outs(%y : memref<64xf32>) {
      ^bb0(%old: f32):
        %new = math.exp %old : f32
        linalg.yield %new : f32
      }
    }
    linalg.generic #each outs(%y : memref<64xf32>) {
    ^bb0(%old: f32):
      %new = arith.mulf %old, %old : f32
      linalg.yield %new : f32
    }
  }
  return
}
