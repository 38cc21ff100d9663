// RUN: attn-opt %s --attn-cpu-classify-tiles --canonicalize | FileCheck %s --implicit-check-not=cpu.classify

// Rows 32 to 47 meet three tiles of a causal mask: a full, a mixed and a dead one.
// CHECK-LABEL: @bounds
// CHECK: return %true, %true, %true, %false, %false, %false
func.func @bounds(%n: index, %fills: i1) -> (i1, i1, i1, i1, i1, i1) {
  %c16 = arith.constant 16 : index
  %c32 = arith.constant 32 : index
  %c48 = arith.constant 48 : index
  %full:2 = cpu.classify(%n, %n) roles [1, 2] rows [%c32, %c16] columns [%c16, %c16]
      fills if %fills scans 0 lanes 8 {
  ^bb0(%q: index, %t: index):
    %keep = arith.cmpi sle, %t, %q : index
    tile.skip unless %keep
  }
  %mixed:2 = cpu.classify(%n, %n) roles [1, 2] rows [%c32, %c16] columns [%c32, %c16]
      fills if %fills scans 0 lanes 8 {
  ^bb0(%q: index, %t: index):
    %keep = arith.cmpi sle, %t, %q : index
    tile.skip unless %keep
  }
  %dead:2 = cpu.classify(%n, %n) roles [1, 2] rows [%c32, %c16] columns [%c48, %c16]
      fills if %fills scans 0 lanes 8 {
  ^bb0(%q: index, %t: index):
    %keep = arith.cmpi sle, %t, %q : index
    tile.skip unless %keep
  }
  return %full#0, %full#1, %mixed#0, %mixed#1, %dead#0, %dead#1 : i1, i1, i1, i1, i1, i1
}

// What the region computes from no axis is known exactly.
// CHECK-LABEL: @constants
// CHECK: return %true, %true
func.func @constants(%n: index, %fills: i1) -> (i1, i1) {
  %c16 = arith.constant 16 : index
  %live:2 = cpu.classify(%n, %n) roles [1, 2] rows [%c16, %c16] columns [%c16, %c16]
      fills if %fills scans 0 lanes 8 {
  ^bb0(%q: index, %t: index):
    %limit = arith.constant 1000 : index
    %keep = arith.cmpi slt, %t, %limit : index
    tile.skip unless %keep
  }
  return %live#0, %live#1 : i1, i1
}

// A loaded predicate is scanned with vectors, if that is allowed.
// CHECK-LABEL: @loaded
// CHECK: linalg.generic {{.*}}cpu.lanes = 8
// CHECK:   kernel.load %arg0
// CHECK-NOT: linalg.generic
// CHECK: return
func.func @loaded(%ids: memref<?xi32>, %id: i32, %n: index, %fills: i1) -> (i1, i1) {
  %scanned:2 = cpu.classify(%n, %n) roles [1, 2] rows [%n, %n] columns [%n, %n]
      fills if %fills scans 1 lanes 8 {
  ^bb0(%q: index, %t: index):
    %its = kernel.load %ids[%t] : memref<?xi32>
    %keep = arith.cmpi eq, %its, %id : i32
    tile.skip unless %keep
  }
  %unknown:2 = cpu.classify(%n, %n) roles [1, 2] rows [%n, %n] columns [%n, %n]
      fills if %fills scans 0 lanes 8 {
  ^bb0(%q: index, %t: index):
    %its = kernel.load %ids[%t] : memref<?xi32>
    %keep = arith.cmpi eq, %its, %id : i32
    tile.skip unless %keep
  }
  return %scanned#0, %unknown#0 : i1, i1
}

func.func private @visit(index, index)

// The leap is halved at live columns, and doubled after dead ones.
// CHECK-LABEL: @search
// CHECK: scf.while
// CHECK:   scf.if
// CHECK:     arith.divui %{{.*}}, %c2
// CHECK:     call @visit
// CHECK:   arith.muli %{{.*}}, %c2
func.func @search(%first: index, %n: index, %fills: i1) {
  cpu.for_live [%first, %n] step 96 {
  ^bb0(%from: index, %count: index):
    %live:2 = cpu.classify(%n, %n) roles [1, 2] rows [%first, %n] columns [%from, %count]
        fills if %fills scans 0 lanes 8 {
    ^bb0(%q: index, %t: index):
      %keep = arith.cmpi sle, %t, %q : index
      tile.skip unless %keep
    }
  } do {
  ^bb0(%from: index, %count: index, %full: i1):
    func.call @visit(%from, %count) : (index, index) -> ()
  }
  return
}
