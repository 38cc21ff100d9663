// RUN: attn-opt %s --split-input-file --verify-diagnostics

// The constraints of calls and imports.

// expected-error @below {{the standard library has no "norms"; it has}}
attn.import "norms"

// -----

// call (C1)
attn.import "norm"
attn.graph @f(%x: float[B,D], %g: float[D]) -> (out) {
  // expected-error @below {{no graph @rmsnorm is defined or imported above this one; did you mean '@rms_norm'?}}
  %y = attn.call @rmsnorm(%x, %g, 0)
  attn.return %y
}

// -----

// call (C1): so there is no recursion.
attn.import "norm"
attn.graph @f(%x: float[B,D], %g: float[D]) -> (out) {
  // expected-error @below {{no graph @f is defined or imported above this one}}
  %y = attn.call @f(%x, %g)
  attn.return %y
}

// -----

// call (C2)
attn.import "norm"
attn.graph @f(%x: float[B,D], %g: float[D]) -> (out) {
  // expected-error @below {{@rms_norm takes 3 inputs, not 2}}
  %y = attn.call @rms_norm(%x, %g)
  attn.return %y
}

// -----

// call (C2)
attn.import "norm"
attn.graph @f(%x: float[B,D], %g: float[D]) -> (out) {
  // expected-error @below {{@rms_norm needs %scale to be float[D], but %x is float[B,D]}}
  %y = attn.call @rms_norm(%x, %x, 0)
  attn.return %y
}

// -----

// call (C2)
attn.import "norm"
attn.graph @f(%x: i32[B,D], %g: float[D]) -> (out) {
  // expected-error @below {{@rms_norm needs %x to be float[...,D], but %x is i32[B,D]}}
  %y = attn.call @rms_norm(%x, %g, 0)
  attn.return %y
}

// -----

// call (C3)
attn.import "norm"
attn.graph @f(%x: float[B,M], %g: float[N]) -> (out) {
  // expected-error @below {{@rms_norm needs %scale to be [M] here, but %g is float[N]}}
  %y = attn.call @rms_norm(%x, %g, 0)
  attn.return %y
}

// -----

// call (C3)
attn.import "rotary"
attn.graph @f(%x: float[T,7]) -> (out) {
  // expected-error @below {{@rotary needs %x to be float[...,T,2*N], but %x is float[T,7]}}
  %y = attn.call @rotary(%x, 0, 10000)
  attn.return %y
}

// -----

// call (C3): `...` broadcasts only where it says so.
attn.graph @add(%a: float[...], %b: float[...]) -> (out) {
  %sum = attn.map "..." (%a + %b)
  attn.return %sum
}
attn.graph @f(%x: float[B,D], %g: float[D]) -> (out) {
  // expected-error @below {{@add needs %b to be [B,D] here, but %g is float[D]}}
  %y = attn.call @add(%x, %g)
  attn.return %y
}
