// RUN: attn-opt %s --attn-gpu-lower-launches --attn-gpu-print-ptx -o /dev/null --split-input-file \
// RUN:   | FileCheck %s --implicit-check-not=.extern --implicit-check-not=call

// Each operand is a parameter, so that nothing folds.
// CHECK-LABEL: .entry attn_single_0(
// CHECK: ex2.approx.ftz.f32
// CHECK: fma.rn.f32
// CHECK: max.f32
// CHECK: tanh.approx.f32
// CHECK: lg2.approx.ftz.f32
// CHECK: rsqrt.approx.ftz.f32
// CHECK: rcp.approx.ftz.f32
// CHECK: cvt.rn.bf16x2.f32
func.func @single(%in: memref<f32>, %out: memref<2xbf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %x = memref.load %in[] : memref<f32>
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %0 = math.exp2 %x : f32
    %1 = arith.mulf %0, %x : f32
    %2 = arith.addf %1, %x : f32
    %3 = arith.maxnumf %2, %x : f32
    %4 = math.tanh %3 fastmath<afn> : f32
    %5 = math.log %4 fastmath<afn> : f32
    %6 = math.rsqrt %5 fastmath<afn> : f32
    %7 = arith.divf %x, %6 fastmath<afn> : f32
    %pair = vector.from_elements %6, %7 : vector<2xf32>
    %narrow = arith.truncf %pair : vector<2xf32> to vector<2xbf16>
    vector.store %narrow, %out[%c0] {alignment = 4} : memref<2xbf16>, vector<2xbf16>
    gpu.terminator
  }
  return
}

// -----

// CHECK-LABEL: .entry attn_division_0(
// CHECK-NOT: {{div|rem}}.{{[su]}}
// CHECK:     mul.hi.u64
// CHECK-NOT: {{div|rem}}.{{[su]}}
// CHECK:     ret
func.func @division(%out: memref<i64>) {
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : i64
  %c8 = arith.constant 8 : i64
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %x = memref.load %out[] : memref<i64>
    %0 = arith.floordivsi %x, %c7 : i64
    %1 = arith.floordivsi %0, %c8 : i64
    memref.store %1, %out[] : memref<i64>
    gpu.terminator
  }
  return
}

// -----

// What the GPU has no instruction for needs no library.
// CHECK-LABEL: .entry attn_others_0(
func.func @others(%in: memref<bf16>, %out: memref<2xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %half = memref.load %in[] : memref<bf16>
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %x = arith.extf %half : bf16 to f32
    %0 = math.erf %x : f32
    %1 = math.log %0 : f32
    %2 = math.tanh %1 : f32
    %3 = math.sin %2 : f32
    %4 = math.powf %3, %x : f32
    %5 = math.rsqrt %4 : f32
    %6 = math.roundeven %5 : f32
    %wide = arith.extf %6 : f32 to f64
    %y = memref.load %out[%c0] : memref<2xf64>
    %8 = math.powf %wide, %y : f64
    %9 = math.cos %8 : f64
    %10 = math.tanh %9 : f64
    %11 = arith.maximumf %10, %y : f64
    memref.store %11, %out[%c0] : memref<2xf64>
    gpu.terminator
  }
  return
}
