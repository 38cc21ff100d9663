// RUN: attn-opt %s --attn-gpu-outline-kernels --split-input-file --verify-diagnostics | FileCheck %s

// The host calls attn_device::launch with the kernel's number and its sizes.
// CHECK-LABEL: llvm.func @captures.workspace_bytes
// CHECK-LABEL: llvm.func @captures.run
// CHECK:       llvm.call %{{.*}}(%arg0, %c0_i64{{.*}} : !llvm.ptr, (!llvm.ptr, i64, i64, i64, i64, !llvm.ptr) -> ()
// Only what is used is passed: no constant, no size and no static stride.
// CHECK:       llvm.func @attn_captures_0(%arg0: !llvm.ptr<1>, %arg1: i64, %arg2: i32)
// CHECK-SAME:    nvvm.kernel, nvvm.maxntid = array<i32: 128, 1, 1>, nvvm.minctasm = 2
func.func @captures(%out: memref<?x?xf32, strided<[?, 1]>>, %n: index) {
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %one = arith.constant 1.0 : f32
  %many = arith.cmpi sgt, %n, %c1 : index
  gpu.launch blocks(%b, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1) {
    scf.if %many {
      memref.store %one, %out[%b, %t] : memref<?x?xf32, strided<[?, 1]>>
    }
    gpu.terminator
  } {attn.min_blocks = 2 : i32}
  return
}

// -----

// The first kernel has no earlier failure to look for. The second goes on if
// the status is zero or its own, which is from 2 << 32 up.
// CHECK:       kernel.checks = ["first", "second"]
// CHECK-LABEL: llvm.func @attn_checks_0
// CHECK-NOT:     llvm.load
// CHECK:         arith.constant 4294967297
// CHECK:         llvm.atomicrmw umax
// CHECK-LABEL: llvm.func @attn_checks_1
// CHECK:         llvm.load volatile
// CHECK:         arith.constant 8589934592
// CHECK:         scf.if
// CHECK:           arith.constant 8589934594
// CHECK:           llvm.atomicrmw umax
func.func @checks(%n: index) {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%b, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %bad = arith.cmpi eq, %b, %c1 : index
    kernel.check %bad, "first"
    gpu.terminator
  }
  gpu.launch blocks(%b, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %bad = arith.cmpi eq, %b, %c1 : index
    kernel.check %bad, "second"
    gpu.terminator
  }
  return
}

// -----

func.func @threads(%n: index) {
  %c1 = arith.constant 1 : index
  // expected-error @below {{with a constant number of threads}}
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %c1, %sz = %c1) {
    gpu.terminator
  }
  return
}
