// RUN: attn-opt %s --attn-gpu-distribute --cse | FileCheck %s --implicit-check-not=linalg --implicit-check-not=tile.

#matrix = #simt.registers<[2 by (0, 1), 2 by (8, 0), 2 by (0, 8)], threads [4 by (0, 2), 8 by (1, 0)]>
#rows = #simt.registers<[2 by (8, 0)], threads [4 by (0, 0), 8 by (1, 0)]>
#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i, 0)>
!matrix = memref<16x16xf32, #matrix>
!rows = memref<16x1xf32, #rows>
!shared = memref<16x16xbf16, #simt.shared<swizzle = 32>>

// A thread has two rows, and shares each with three other lanes.
// CHECK-LABEL: func @row_maximum
// CHECK-COUNT-4: nvvm.shfl.sync bfly
// CHECK-NOT: nvvm.shfl
func.func @row_maximum(%n: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %scores = memref.alloca() : !matrix
    %max = memref.alloca() : !rows
    linalg.generic {indexing_maps = [#same, #row], iterator_types = ["parallel", "reduction"]}
        ins(%scores : !matrix) outs(%max : !rows) {
    ^bb0(%score: f32, %before: f32):
      %after = arith.maxnumf %before, %score : f32
      linalg.yield %after : f32
    }
    gpu.terminator
  }
  return
}

// What depends on the row alone is done once for each row, not for all eight elements.
// CHECK-LABEL: func @once_for_each_row
// CHECK-COUNT-2: math.sqrt
// CHECK-NOT: math.sqrt
func.func @once_for_each_row(%n: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %scores = memref.alloca() : !matrix
    %norms = memref.alloca() : !rows
    linalg.generic {indexing_maps = [#row, #same], iterator_types = ["parallel", "parallel"]}
        ins(%norms : !rows) outs(%scores : !matrix) {
    ^bb0(%norm: f32, %score: f32):
      %root = math.sqrt %norm : f32
      %scaled = arith.divf %score, %root : f32
      linalg.yield %scaled : f32
    }
    gpu.terminator
  }
  return
}

// Only the operand whose rows are summed over is transposed on its way.
// CHECK-LABEL: func @product
// CHECK: nvvm.ldmatrix {{.*}}layout = #nvvm.mma_layout<row>
// CHECK: nvvm.ldmatrix {{.*}}layout = #nvvm.mma_layout<col>
// CHECK-COUNT-2: nvvm.mma.sync
func.func @product(%n: index, %first: i32, %second: i32) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %sums = memref.alloca() : !matrix
    %left = simt.shared %first : !shared
    %right = simt.shared %second : !shared
    linalg.matmul ins(%left, %right : !shared, !shared) outs(%sums : !matrix)
    gpu.terminator
  }
  return
}
