// RUN: attn-opt %s --split-input-file --verify-diagnostics | attn-opt --split-input-file | FileCheck %s

// CHECK: #layout = #simt.registers<[2 by (0, 1), 2 by (8, 0)], threads [4 by (0, 2), 8 by (1, 0)]>
// CHECK: simt.shared %{{.*}} : memref<16x64xbf16, #simt.shared<swizzle = 128>>
// CHECK: simt.wait 1 for %{{.*}} : memref<16x8xf32, #layout>
#product = #simt.registers<[2 by (0, 1), 2 by (8, 0)], threads [4 by (0, 2), 8 by (1, 0)]>
func.func @both(%address: i32) {
  %shared = simt.shared %address : memref<16x64xbf16, #simt.shared<swizzle = 128>>
  %sums = memref.alloca() : memref<16x8xf32, #product>
  simt.wait 1 for %sums : memref<16x8xf32, #product>
  return
}

// -----

// expected-error @below {{the swizzle must be 0, 32, 64 or 128 bytes}}
#odd = #simt.shared<swizzle = 48>

// -----

func.func @no_layout(%address: i32) {
  // expected-error @below {{must be a tile in shared memory}}
  %shared = simt.shared %address : memref<16x64xbf16>
  return
}
