// RUN: attn-opt %s --split-input-file --verify-diagnostics --attn-tile-to-linalg
// RUN: attn-opt %s --split-input-file --verify-diagnostics --attn-cpu-choose-tiles
// RUN: attn-opt %s --split-input-file --verify-diagnostics --attn-gpu-choose-tiles

// Each back end checks the rules that depend on what values vary along.

func.func @refused(%x: memref<?x?xf32>, %n: index) {
  // expected-error @+1 {{contract a row operand with a column operand}}
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %zero = tile.init 0.0
    %sum = tile.walk(%zero) {
    ^bb0(%before: f32):
      %query = kernel.load %x[%q, %d] : memref<?x?xf32>
      %key = kernel.load %x[%t, %d] : memref<?x?xf32>
      %s = tile.contract %key, %query over %d : f32, f32 -> f32
      %after = tile.reduce addf %s into %before
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
  }
  return
}

// -----

func.func @refused(%x: memref<?x?xf32>, %n: index) {
  // expected-error @+1 {{have a state's width along width axes}}
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %zero = tile.init 0.0 along %d
    %sum = tile.walk(%zero) {
    ^bb0(%before: f32):
      %s = kernel.load %x[%q, %t] : memref<?x?xf32>
      %after = tile.reduce addf %s into %before
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
  }
  return
}

// -----

func.func @refused(%x: memref<?x?xf32>, %n: index) {
  // expected-error @+1 {{sum a width by a product}}
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %zero = tile.init 0.0 along %e
    %sum = tile.walk(%zero) {
    ^bb0(%before: f32):
      %s = kernel.load %x[%q, %t] : memref<?x?xf32>
      %after = tile.reduce addf %s into %before
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
  }
  return
}

// -----

func.func @refused(%x: memref<?x?xf32>, %n: index) {
  // expected-error @+1 {{rescale a state by a factor that follows from the pivots}}
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %zero = tile.init 0.0
    %sum = tile.walk(%zero) {
    ^bb0(%before: f32):
      %s = kernel.load %x[%q, %t] : memref<?x?xf32>
      %after = tile.reduce addf %s into %before times %s
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
  }
  return
}

// -----

func.func @refused(%x: memref<?x?xf32>, %n: index) {
  // expected-error @+1 {{more than one walk or tile.skip}}
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %zero = tile.init 0.0
    %sum = tile.walk(%zero) {
    ^bb0(%before: f32):
      %keep = arith.cmpi sle, %t, %q : index
      tile.skip unless %keep
      tile.skip unless %keep
      %s = kernel.load %x[%q, %t] : memref<?x?xf32>
      %after = tile.reduce addf %s into %before
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
  }
  return
}

// -----

func.func @refused(%x: memref<?x?xf32>, %n: index) {
  // expected-error @+1 {{tile.redo for fills that it does not skip}}
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %zero = tile.init 0.0
    %sum = tile.walk(%zero) {
    ^bb0(%before: f32):
      %s = kernel.load %x[%q, %t] : memref<?x?xf32>
      %after = tile.reduce addf %s into %before
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      %both = arith.addf %own, %other : f32
      tile.yield %both
    }
    %again = arith.cmpf uno, %sum, %sum : f32
    tile.redo if %again
  }
  return
}

// -----

func.func @refused(%x: memref<?x?xf32>, %n: index) {
  // expected-error @+1 {{update a pivot before it reads it}}
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %low = tile.init 0xFF800000
    %zero = tile.init 0.0
    %max, %total = tile.walk(%low, %zero) {
    ^bb0(%m: f32, %l: f32):
      %s = kernel.load %x[%q, %t] : memref<?x?xf32>
      %scores = tile.stage %s
      %p = arith.subf %scores, %m : f32
      %m1 = tile.reduce maxnumf %scores into %m
      %l1 = tile.reduce addf %p into %l
      tile.yield %m1, %l1
    } merge {
    ^bb0(%m: f32, %l: f32, %other_m: f32, %other_l: f32):
      tile.yield %m, %l
    }
  }
  return
}

// -----

func.func @refused(%x: memref<?x?xf32>, %n: index) {
  // expected-error @+1 {{merge a state from itself and the pivots before it}}
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %low = tile.init 0xFF800000
    %zero = tile.init 0.0
    %max, %total = tile.walk(%low, %zero) {
    ^bb0(%m: f32, %l: f32):
      %s = kernel.load %x[%q, %t] : memref<?x?xf32>
      %scores = tile.stage %s
      %m1 = tile.reduce maxnumf %scores into %m
      %p = arith.subf %scores, %m1 : f32
      %l1 = tile.reduce addf %p into %l
      tile.yield %m1, %l1
    } merge {
    ^bb0(%m: f32, %l: f32, %other_m: f32, %other_l: f32):
      tile.yield %other_l, %l
    }
  }
  return
}
