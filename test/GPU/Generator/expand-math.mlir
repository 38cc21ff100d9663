// RUN: attn-opt %s --attn-gpu-expand-math | FileCheck %s

// CHECK-LABEL: @in_a_launch
// CHECK: math.exp %arg1
// CHECK: gpu.launch
// CHECK: ex2
// CHECK-NOT: math.{{exp|sin}}
// CHECK: math.fma
// CHECK-NOT: math.{{exp|sin}}
// CHECK: gpu.terminator
func.func @in_a_launch(%n: index, %x: f32, %out: memref<f32>) {
  %on_host = math.exp %x : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %y = math.exp %on_host : f32
    %z = math.sin %y : f32
    memref.store %z, %out[] : memref<f32>
    gpu.terminator
  }
  return
}
