// RUN: attn-opt %s --attn-cpu-expand-math --canonicalize | FileCheck %s

// CHECK-LABEL: @no_library_calls
// CHECK-NOT: math.{{exp|tanh|log|erf}}
func.func @no_library_calls(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.exp2 %x : vector<8xf32>
  %1 = math.exp %0 : vector<8xf32>
  %2 = math.tanh %1 : vector<8xf32>
  %3 = math.log %2 : vector<8xf32>
  %4 = math.erf %3 : vector<8xf32>
  return %4 : vector<8xf32>
}

// CHECK-LABEL: @running_maximum_waits_once
// CHECK-SAME: %[[RUNNING:arg2]]: f32)
// CHECK: %[[FRESH:.*]] = arith.select
// CHECK: arith.cmpf olt, %[[RUNNING]], %[[FRESH]]
func.func @running_maximum_waits_once(%a: f32, %b: f32, %running: f32) -> f32 {
  %0 = arith.maxnumf %a, %running : f32
  %1 = arith.maxnumf %b, %0 : f32
  return %1 : f32
}

// CHECK-LABEL: @wide_integers_convert_in_halves
// CHECK-NOT: vector<8xi64> to vector<8xf32>
// CHECK: vector<8xi32> to vector<8xf32>
func.func @wide_integers_convert_in_halves(%x: vector<8xi64>) -> vector<8xf32> {
  %0 = arith.sitofp %x : vector<8xi64> to vector<8xf32>
  return %0 : vector<8xf32>
}

// CHECK-LABEL: @bf16_is_only_bits
// CHECK-NOT: arith.{{extf|truncf|sitofp}} {{.*}}bf16
func.func @bf16_is_only_bits(%i: i64, %x: bf16) -> (bf16, f64) {
  %0 = arith.sitofp %i : i64 to bf16
  %1 = arith.extf %x : bf16 to f64
  return %0, %1 : bf16, f64
}

// CHECK-LABEL: @powers
// CHECK-SAME: (%[[X:.*]]: vector<8xf32>)
// CHECK: %[[SQUARE:.*]] = arith.mulf %[[X]], %[[X]]
// CHECK: %[[FOURTH:.*]] = arith.mulf %[[SQUARE]], %[[SQUARE]]
// CHECK: %[[FIFTH:.*]] = arith.mulf %[[FOURTH]], %[[X]]
// CHECK: math.powf %[[FIFTH]]
func.func @powers(%x: vector<8xf32>) -> vector<8xf32> {
  %whole = arith.constant dense<5.0> : vector<8xf32>
  %fraction = arith.constant dense<2.5> : vector<8xf32>
  %y = math.powf %x, %whole : vector<8xf32>
  %z = math.powf %y, %fraction : vector<8xf32>
  return %z : vector<8xf32>
}
