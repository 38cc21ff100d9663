// RUN: attn-opt %s --split-input-file --verify-diagnostics

// What a pass could get wrong, though the syntax cannot say it.

"attn.graph"() <{sym_name = "f", input_names = ["x"], result_names = ["out"],
    broadcast_axes = array<i32: 0>, declared_types = [none]}> ({
^entry(%x: !attn.tensor<f32[T]>):
  // expected-error @below {{must have the result types '!attn.tensor<f32>'}}
  %y = "attn.reduce"(%x) <{kind = 0 : i32, labels = "t", axes = array<i64: 0>}>
      : (!attn.tensor<f32[T]>) -> !attn.tensor<f32[T]>
  "attn.return"(%y) : (!attn.tensor<f32[T]>) -> ()
}) : () -> ()

// -----

"attn.graph"() <{sym_name = "f", input_names = ["x"], result_names = ["out"],
    broadcast_axes = array<i32: 0>, declared_types = [none]}> ({
^entry(%x: !attn.tensor<f32[T]>):
  // expected-error @below {{needs increasing axes below the rank}}
  %y = "attn.scan"(%x) <{kind = 0 : i32, labels = "t", axis = 1}>
      : (!attn.tensor<f32[T]>) -> !attn.tensor<f32[T]>
  "attn.return"(%y) : (!attn.tensor<f32[T]>) -> ()
}) : () -> ()

// -----

"attn.graph"() <{sym_name = "f", input_names = ["x"], result_names = ["out"],
    broadcast_axes = array<i32: 0>, declared_types = [none]}> ({
^entry(%x: !attn.tensor<f32[T]>):
  %y = "attn.map"() <{labels = "t"}> ({
  ^body(%t: i64):
    // expected-error @below {{cannot be part of an expression}}
    %half = arith.divui %t, %t : i64
    attn.yield %half : i64
  }) : () -> !attn.tensor<i64[T]>
  "attn.return"(%y) : (!attn.tensor<i64[T]>) -> ()
}) : () -> ()

// -----

"attn.graph"() <{sym_name = "f", input_names = ["x"], result_names = ["out"],
    broadcast_axes = array<i32: 0>, declared_types = [none]}> ({
^entry(%x: !attn.tensor<f32[T]>):
  %y = "attn.map"() <{labels = "t"}> ({
  ^body(%t: i64):
    // expected-error @below {{needs one subscript for each axis}}
    %element = attn.extract %x[%t, %t] : !attn.tensor<f32[T]>
    attn.yield %element : f32
  }) : () -> !attn.tensor<f32[T]>
  "attn.return"(%y) : (!attn.tensor<f32[T]>) -> ()
}) : () -> ()

// -----

"attn.graph"() <{sym_name = "f", input_names = ["x"], result_names = ["out"],
    broadcast_axes = array<i32: 0>, declared_types = [none]}> ({
^entry(%x: !attn.tensor<f32[T]>):
  // expected-error @below {{no input determines the size S}}
  %y = "attn.map"() <{labels = "s"}> ({
  ^body(%s: i64):
    attn.yield %s : i64
  }) : () -> !attn.tensor<i64[S]>
  "attn.return"(%y) : (!attn.tensor<i64[S]>) -> ()
}) : () -> ()

// -----

"attn.graph"() <{sym_name = "f", input_names = ["x"], result_names = ["out"],
    broadcast_axes = array<i32: 0>, declared_types = [none]}> ({
^entry(%x: !attn.tensor<f32[T]>):
  // expected-error @below {{no graph @f is defined or imported above this one}}
  %y = "attn.call"(%x) <{callee = @f}>
      : (!attn.tensor<f32[T]>) -> !attn.tensor<f32[T]>
  "attn.return"(%y) : (!attn.tensor<f32[T]>) -> ()
}) : () -> ()
