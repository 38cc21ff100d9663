// RUN: attn-opt %s --split-input-file --verify-diagnostics

// The constraints of graphs and their signatures.

// graph (C1)
// expected-error @below {{the signature names 'out' twice}}
attn.graph @f(%x: f32) -> (out, out) {
  attn.return %x, %x
}

// -----

// graph (C1)
// expected-error @below {{the signature names 'x' twice}}
attn.graph @f(%x: f32) -> (x) {
  attn.return %x
}

// -----

// graph (C1)
// expected-note @below {{it is first defined here}}
attn.graph @f(%x: f32) -> (out) {
  // expected-error @below {{%x is defined twice}}
  %x = attn.map "" (1)
  attn.return %x
}

// -----

// graph (C2)
// expected-error @below {{no input determines the size X}}
attn.graph @f(%x: f32[X*Y]) -> (out) {
  attn.return %x
}

// -----

// graph (C2)
// expected-error @below {{no input determines the size T}}
attn.graph @f(%x: f32[ceildiv(T, 2)]) -> (out) {
  attn.return %x
}

// -----

// graph (C2)
// expected-error @below {{no input determines the size S}}
attn.graph @f(%x: f32[T]) -> (out) sizes (C = S / 2) {
  attn.return %x
}

// -----

// graph (C2)
// expected-error @below {{the size C is used before it is defined}}
attn.graph @f(%x: f32[T]) -> (out) sizes (A = 2 * C, C = T) {
  attn.return %x
}

// -----

// graph (C2)
attn.graph @f(%x: f32[Keys]) -> (out) {
  // expected-error @below {{unknown size 'keys'; did you mean 'Keys'?}}
  %y = attn.slice "t" %x along "t" to keys
  attn.return %y
}

// -----

// graph (C3)
// expected-error @below {{'...' must be the first axis of an input or a result, but %x is f32[T,...]}}
attn.graph @f(%x: f32[T,...]) -> (out) {
  attn.return %x
}

// -----

// graph (C3)
attn.graph @f(%x: f32[...,T]) -> (out) {
  %y = attn.rearrange "...t->t..." %x
  // expected-error @below {{'...' must be the first axis}}
  attn.return %y
}

// -----

// graph (C4)
attn.graph @f(%x: f32) -> (out: i8) {
  // expected-error @below {{'out' is declared as i8 but an element of %x is a float}}
  attn.return %x
}

// -----

// graph (C5)
attn.graph @f(%x: f16[T]) -> (out: f32) {
  %y = attn.update "t" %x[t] = %x
  // expected-error @below {{'out' is declared as f32 but it updates %x, which is f16[T]}}
  attn.return %y
}

// -----

// graph (C6)
attn.graph @f(%x: f32) -> (out, more) {
  // expected-error @below {{the signature has 2 results but the graph returns 1}}
  attn.return %x
}

// -----

// graph (C6)
attn.graph @f(%x: f32[B,T]) -> (out: f32[T,B]) {
  // expected-error @below {{'out' is declared as [T,B] but %x is [B,T]}}
  attn.return %x
}

// -----

// expected-error @below {{expected an element type}}
attn.graph @f(%x: f64[T]) -> (out) {
  attn.return %x
}

// -----

// expected-error @below {{only '|1' may follow a size, and only in an input}}
attn.graph @f(%x: f32[T|2]) -> (out) {
  attn.return %x
}

// -----

// expected-error @below {{expected the name of a result}}
attn.graph @f(%x: f32[T]) -> (%out) {
  attn.return %x
}

// -----

// expected-error @below {{expected a size}}
attn.graph @f(%x: f32[T,?]) -> (out) {
  attn.return %x
}

// -----

// expected-error @below {{a size must be whole and not negative, but this one is 7/2}}
attn.graph @f(%x: f32[T,7/2]) -> (out) {
  attn.return %x
}

// -----

// expected-error @below {{a size is too large, or divides by zero or by a sum}}
attn.graph @f(%x: f32[T,T/(T + 1)]) -> (out) {
  attn.return %x
}

// -----

// expected-error @below {{unknown function of sizes 'cieldiv'; did you mean 'ceildiv'?}}
attn.graph @f(%x: f32[T,cieldiv(T, 2)]) -> (out) {
  attn.return %x
}

// -----

// expected-error @below {{'ceildiv' takes 2 sizes, not 1}}
attn.graph @f(%x: f32[T,ceildiv(T)]) -> (out) {
  attn.return %x
}

// -----

attn.graph @f(%x: f32) -> (out) {
  %y = attn.map "" (%x)
  // expected-error @below {{expected '%name = ' and an op, or 'attn.return'}}
}

// -----

// graph (C7)
// expected-error @below {{there is no input %y}}
attn.graph @f(%x: float[T]) -> (out: like %y) {
  attn.return %x
}

// -----

// graph (C7)
attn.graph @f(%x: float[T], %y: float[N]) -> (out: like %y) {
  // expected-error @below {{'out' is declared like %y, which is [N], but %x is [T]}}
  attn.return %x
}

// -----

// graph (C8)
// expected-error @below {{'features' must list names of the inputs' sizes}}
attn.graph @f(%x: float[T]) -> (out) attributes {features = ["D"]} {
  attn.return %x
}
