// RUN: attn-opt %s --split-input-file --verify-diagnostics

// The constraints of patterns, einsum and rearrange.

// pattern (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{"b1" has an unexpected '1'}}
  %y = attn.reduce sum "b1" %x over "b"
  attn.return %y
}

// -----

// pattern (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{has a '(' that is not closed}}
  %y = attn.einsum "b(t->b" %x
  attn.return %y
}

// -----

// pattern (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{has more than one '...'}}
  %y = attn.einsum "...b...->b" %x
  attn.return %y
}

// -----

// pattern (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{more than the limit of 12 axes}}
  %y = attn.map "abcdefghijklmn" (1)
  attn.return %y
}

// -----

// pattern (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{expected a pattern that names the axes}}
  %y = attn.map (%x)
  attn.return %y
}

// -----

// pattern (C2)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{the pattern names 3 axes but %x has 2: it is float[B,T]}}
  %y = attn.reduce sum "btd" %x over "d"
  attn.return %y
}

// -----

// pattern (C3)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{only einsum and rearrange can group axes}}
  %y = attn.map "(bt)" (%x)
  attn.return %y
}

// -----

// pattern (C3)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{"bb" names axis 'b' twice}}
  %y = attn.map "bb" (%x)
  attn.return %y
}

// -----

// pattern (C4)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{"bt" has no axis 'd'}}
  %y = attn.reduce sum "bt" %x over "d"
  attn.return %y
}

// -----

// pattern (C4): the letters behind `...` are not the user's.
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{"...t" has no axis 'a'}}
  %y = attn.reduce sum "...t" %x over "a"
  attn.return %y
}

// -----

// pattern (C4)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{has no axis 'z'}}
  %y = attn.einsum "bt->b" %x sizes (z = 2)
  attn.return %y
}

// -----

// einsum (C1)
attn.graph @f(%q: float[Q,D], %k: float[T,E]) -> (out) {
  // expected-error @below {{the pattern describes 2 operands but the op has 1}}
  %y = attn.einsum "qd,te->qt" %q
  attn.return %y
}

// -----

// einsum (C2)
attn.graph @f(%q: float[Q,D], %k: float[T,E]) -> (out) {
  // expected-error @below {{axis 'd' is D in %q but E in %k}}
  %y = attn.einsum "qd,td->qt" %q, %k
  attn.return %y
}

// -----

// einsum (C2)
attn.graph @f(%q: float[Q,D], %k: float[T,E]) -> (out) {
  // expected-error @below {{an axis of '...' is Q in %q but T in %k}}
  %y = attn.einsum "...d,...e->...de" %q, %k
  attn.return %y
}

// -----

// einsum (C2)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{axis '(sl)' is 6 but T in %x}}
  %y = attn.einsum "b(sl)->bs" %x sizes (s = 2, l = 3)
  attn.return %y
}

// -----

// einsum (C3)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{cannot tell how to split axis '(sl)' of %x}}
  %y = attn.einsum "b(sl)->bs" %x
  attn.return %y
}

// -----

// einsum (C3)
attn.graph @f(%x: float[7]) -> (out) {
  // expected-error @below {{axis '(sl)' of %x is 7, which cannot be divided by 2}}
  %y = attn.einsum "(sl)->s" %x sizes (l = 2)
  attn.return %y
}

// -----

// einsum (C4)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{axis 'z' of the result is in no operand}}
  %y = attn.einsum "bt->bz" %x
  attn.return %y
}

// -----

// einsum (C4)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{the result names axis 'b' twice}}
  %y = attn.einsum "bt->bb" %x
  attn.return %y
}

// -----

// einsum (C5)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{the result must keep the operands' '...'}}
  %y = attn.einsum "...t->t" %x
  attn.return %y
}

// -----

// einsum (C5)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'...' can be in a group only in the result}}
  %y = attn.einsum "(...)t->t" %x
  attn.return %y
}

// -----

// rearrange (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{axis 'b' must occur once on each side of a rearrange}}
  %y = attn.rearrange "bt->t" %x
  attn.return %y
}

// -----

// rearrange (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{the pattern of a rearrange needs a '->'}}
  %y = attn.rearrange "tb" %x
  attn.return %y
}

// -----

// rearrange (C2): it does not broadcast.
attn.graph @f(%x: float[1]) -> (out) {
  // expected-error @below {{axis 't' is 2 in 'sizes' but 1 in %x}}
  %y = attn.rearrange "t->t" %x sizes (t = 2)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'l' is sized twice}}
  %y = attn.rearrange "b(sl)->bsl" %x sizes (l = 2, l = 3)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{a tensor of 13 axes is past the limit of 12}}
  %y = attn.rearrange "bt->bt()()()()()()()()()()()" %x
  attn.return %y
}
