// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @no_role(%n: index) {
  // expected-error @below {{needs an extent, a role and an index for each axis}}
  "kernel.loop"(%n) <{roles = array<i32: 9>}> ({
  ^bb0(%i: index):
  }) : (index) -> ()
  return
}

// -----

func.func @too_many_axes(%x: memref<?xf32>, %n: index, %c: f32) {
  // expected-error @below {{has more than 64 axes}}
  kernel.loop batch(
      %a0 < %n, %a1 < %n, %a2 < %n, %a3 < %n, %a4 < %n, %a5 < %n, %a6 < %n, %a7 < %n,
      %b0 < %n, %b1 < %n, %b2 < %n, %b3 < %n, %b4 < %n, %b5 < %n, %b6 < %n, %b7 < %n,
      %d0 < %n, %d1 < %n, %d2 < %n, %d3 < %n, %d4 < %n, %d5 < %n, %d6 < %n, %d7 < %n,
      %e0 < %n, %e1 < %n, %e2 < %n, %e3 < %n, %e4 < %n, %e5 < %n, %e6 < %n, %e7 < %n,
      %f0 < %n, %f1 < %n, %f2 < %n, %f3 < %n, %f4 < %n, %f5 < %n, %f6 < %n, %f7 < %n,
      %g0 < %n, %g1 < %n, %g2 < %n, %g3 < %n, %g4 < %n, %g5 < %n, %g6 < %n, %g7 < %n,
      %h0 < %n, %h1 < %n, %h2 < %n, %h3 < %n, %h4 < %n,
      %i0 < %n, %i1 < %n, %i2 < %n, %i3 < %n, %i4 < %n,
      %j0 < %n, %j1 < %n, %j2 < %n, %j3 < %n, %j4 < %n,
      %k0 < %n, %k1 < %n, %k2 < %n, %k3 < %n, %k4 < %n) {
  }
  return
}

// -----

func.func @loop_with_rows(%x: memref<?xf32>, %n: index, %c: f32) {
  // expected-error @below {{takes batch axes, and one column axis for one scan}}
  kernel.loop rows(%q < %n) {
  }
  return
}

// -----

func.func @scan_without_columns(%x: memref<?xf32>, %n: index, %c: f32) {
  // expected-error @below {{takes batch axes, and one column axis for one scan}}
  kernel.loop batch(%b < %n) {
    %s = kernel.scan sum %c : f32
  }
  return
}

// -----

func.func @dot_over_columns(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    // expected-error @below {{must sum over depth axes}}
    %s = kernel.dot %c, %c over %t
  }
  return
}

// -----

func.func @dot_of_dot(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %s = kernel.dot %c, %c over %d
    // expected-error @below {{cannot take another dot as an operand}}
    %u = kernel.dot %s, %c over %d
  }
  return
}

// -----

func.func @row_along_columns(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %column = kernel.load %x[%t] : memref<?xf32>
    // expected-error @below {{row operand must not vary along the columns}}
    %s = kernel.dot %column, %c over %d
  }
  return
}

// -----

func.func @column_along_rows(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %row = kernel.load %x[%q] : memref<?xf32>
    // expected-error @below {{column operand must not vary along the rows}}
    %s = kernel.dot %c, %row over %d
  }
  return
}

// -----

func.func @dot_as_values(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %s = kernel.dot %c, %c over %d
    // expected-error @below {{cannot take a dot as its values}}
    %r:3 = kernel.accumulate sum %c values %s
  }
  return
}

// -----

func.func @wide_weights(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %wide = kernel.load %x[%e] : memref<?xf32>
    // expected-error @below {{weights must not vary along the width}}
    %r:3 = kernel.accumulate sum %wide
  }
  return
}

// -----

func.func @values_along_rows(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %row = kernel.load %x[%q] : memref<?xf32>
    // expected-error @below {{values must not vary along the rows}}
    %r:3 = kernel.accumulate sum %c values %row
  }
  return
}

// -----

func.func @two_accumulates(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %r:3 = kernel.accumulate sum %c
    // expected-error @below {{must be a sum to share a sweep}}
    %u:3 = kernel.accumulate max %c
  }
  return
}

// -----

func.func @transposed_alone(%n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    // expected-error @below {{must share its sweep to be transposed}}
    %r:3 = kernel.accumulate sum %c transposed
  }
  return
}

// -----

func.func @store_of_two_sums(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) {
    %r:3 = kernel.accumulate sum %c
    %u:3 = kernel.accumulate sum %c
    %both = arith.addf %r#2, %u#2 : f32
    // expected-error @below {{takes the results of one accumulate at most}}
    kernel.store %both, %x[%q] : memref<?xf32>
  }
  return
}

// -----

func.func @scatter_along_depth(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) {
    // expected-error @below {{operands must not vary along the depth}}
    kernel.scatter_add %c, %x[%d] : memref<?xf32>
  }
  return
}

// -----

func.func @store_along_depth(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    // expected-error @below {{operands must not vary along the depth}}
    kernel.store %c, %x[%d] : memref<?xf32>
  }
  return
}

// -----

func.func @store_of_summed_columns(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.sweep rows(%q < %n) columns(%t < %n) depth(%d < %n) width(%e < %n) {
    %r:3 = kernel.accumulate sum %c
    // expected-error @below {{operands must not vary along the columns}}
    kernel.store %c, %x[%t] : memref<?xf32>
  }
  return
}

// -----

func.func @load_of_wrong_rank(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.loop {
    // expected-error @below {{needs one index for each axis of the memref}}
    %y = kernel.load %x[] : memref<?xf32>
  }
  return
}

// -----

func.func @store_of_wrong_rank(%x: memref<?xf32>, %n: index, %c: f32) {
  kernel.loop {
    // expected-error @below {{needs one index for each axis of the memref}}
    kernel.store %c, %x[%n, %n] : memref<?xf32>
  }
  return
}

// -----

func.func @launch_without_arguments(%x: memref<?xf32>, %n: index, %c: f32) {
  // expected-error @below {{needs two index arguments: the task and the worker}}
  kernel.launch %n {
    kernel.survey %n
  }
  return
}
