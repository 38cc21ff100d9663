// RUN: attn-opt %s --attn-gpu-prepare --canonicalize | FileCheck %s

// A scale on the queries would round them, so it moves to the product.
// CHECK: kernel.precision = 1
// CHECK: %[[DOT:.*]] = kernel.dot
// CHECK-NEXT: %[[SCORE:.*]] = arith.mulf %[[DOT]], %arg2
// CHECK: kernel.accumulate softmax %[[SCORE]] {{.*}}approximate
func.func @scaled(%x: memref<?x64xbf16>, %out: memref<?x64xbf16>, %scale: f32, %n: index) {
  %c64 = arith.constant 64 : index
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %c64) width(%e < %c64) {
    %query16 = kernel.load %x[%q, %d] : memref<?x64xbf16>
    %key16 = kernel.load %x[%t, %d] : memref<?x64xbf16>
    %value16 = kernel.load %x[%t, %e] : memref<?x64xbf16>
    %query = arith.extf %query16 : bf16 to f32
    %key = arith.extf %key16 : bf16 to f32
    %value = arith.extf %value16 : bf16 to f32
    %scaled = arith.mulf %query, %scale : f32
    %s = kernel.dot %scaled, %key over %d
    %sum, %max, %total = kernel.accumulate softmax %s values %value
    %result = arith.truncf %sum : f32 to bf16
    kernel.store %result, %out[%q, %e] : memref<?x64xbf16>
  }
  return
}
