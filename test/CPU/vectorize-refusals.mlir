// RUN: attn-opt %s --split-input-file --attn-cpu-vectorize --verify-diagnostics

func.func @convolution(%x: memref<10xf32>, %w: memref<3xf32>, %y: memref<8xf32>) {
  // expected-error @+1 {{a subscript is not a loop's own index}}
  linalg.conv_1d ins(%x, %w : memref<10xf32>, memref<3xf32>) outs(%y : memref<8xf32>)
  return
}

// -----

func.func @tensors(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{it is not on buffers}}
  %copy = linalg.copy ins(%x : tensor<8xf32>) outs(%y : tensor<8xf32>) -> tensor<8xf32>
  return %copy : tensor<8xf32>
}

// -----

func.func @no_loop(%x: memref<f32>, %y: memref<f32>) {
  // expected-error @+1 {{it does not have from 1 to 31 loops}}
  linalg.copy ins(%x : memref<f32>) outs(%y : memref<f32>)
  return
}
