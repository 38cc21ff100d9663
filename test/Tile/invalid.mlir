// RUN: attn-opt %s --split-input-file --verify-diagnostics

// Rule 1: a state starts as an init.
func.func @refused(%x: f32, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    %zero = arith.constant 0.0 : f32
    // expected-error @+1 {{must start each state from a tile.init}}
    %total = tile.walk(%zero) {
    ^bb0(%before: f32):
      %after = tile.reduce addf %x into %before
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      tile.yield %own
    }
  }
  return
}

// -----

// Rule 1: a state goes into a reduction.
func.func @refused(%x: f32, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    %zero = tile.init 0.0
    // expected-error @+1 {{must update state 0 by a reduction}}
    %total = tile.walk(%zero) {
    ^bb0(%before: f32):
      %after = arith.addf %x, %before : f32
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      tile.yield %own
    }
  }
  return
}

// -----

// Rule 2: a pivot reduces a staged tile.
func.func @refused(%x: f32, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    %zero = tile.init 0.0
    // expected-error @+1 {{can only read a state that reduces a staged tile}}
    %total = tile.walk(%zero) {
    ^bb0(%before: f32):
      %after = tile.reduce addf %x into %before
      %read = arith.negf %after : f32
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      tile.yield %own
    }
  }
  return
}

// -----

// Rule 3: states need a merge.
func.func @refused(%x: f32, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    %zero = tile.init 0.0
    // expected-error @+1 {{needs a region that takes 2 states and yields 1}}
    %total = tile.walk(%zero) {
    ^bb0(%before: f32):
      %after = tile.reduce addf %x into %before
      tile.yield %after
    }
  }
  return
}

// -----

// Sums over the rows cannot be split along the columns.
func.func @refused(%x: f32, %n: index) {
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    %zero = tile.init 0.0 transposed
    // expected-error @+1 {{can have parts only if its rows' states are all that it makes}}
    %total = tile.walk(%zero) parts %n {
    ^bb0(%before: f32):
      %after = tile.reduce addf %x into %before
      tile.yield %after
    } merge {
    ^bb0(%own: f32, %other: f32):
      tile.yield %own
    }
  }
  return
}

// -----

func.func @refused(%x: f32) {
  // expected-error @+1 {{takes addf, maximumf, maxnumf or minimumf}}
  %after = tile.reduce mulf %x into %x
  return
}

// -----

func.func @refused(%x: f32) {
  // expected-error @+1 {{'lhs_type' failed to satisfy constraint}}
  %s = tile.contract %x, %x : i8, f32 -> f32
  return
}

// -----

func.func @refused(%x: f32) {
  // expected-error @+1 {{must name a result of the walk}}
  tile.redo unless_finite %x
  return
}
