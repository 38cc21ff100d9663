// RUN: attn-opt %s --attn-specialize="gpu unaligned=y" --attn-fuse --attn-gpu-read-scalars | FileCheck %s

// CHECK:      func.func @scale(%{{[^%]*}} {kernel.aligned}, %{{[^%{]*}}, %[[BY:[^:]*]]: memref<f32{{[^%]*}} {kernel.on_host}, %{{[^%]*}} {kernel.aligned},
// CHECK-NEXT:   memref.load %[[BY]][]
// CHECK-NOT:    kernel.load %[[BY]]
attn.graph @scale(%x: float[N], %y: float[N], %by: f32) -> (out) {
  %o = attn.map "n" (%x * %by + %y)
  attn.return %o
}
