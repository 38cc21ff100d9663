// RUN: attn-opt %s --split-input-file --verify-diagnostics

// The syntax and the constraints of expressions.

// expression (C1)
attn.graph @f(%scores: float[T]) -> (out) {
  // expected-error @below {{unknown value %score; did you mean '%scores'?}}
  %y = attn.map "t" (%score)
  attn.return %y
}

// -----

// expression (C1)
attn.graph @f(%x: float[B,T], %n: i32) -> (out) {
  // expected-error @below {{unknown value %n-1; a name may contain '-'}}
  %y = attn.map "bt" (%x + %n-1)
  attn.return %y
}

// -----

// expression (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{unknown index or size 'b'; did you mean 'B'?}}
  %y = attn.map "ct" (%x + b)
  attn.return %y
}

// -----

// expression (C1)
attn.graph @f(%x: float[B,T], %n: i32) -> (out) {
  // expected-error @below {{unknown index or size 'n'; did you mean '%n'?}}
  %y = attn.map "bt" (%x + n)
  attn.return %y
}

// -----

// expression (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{unknown function 'sqtr'; did you mean 'sqrt'?}}
  %y = attn.map "bt" (sqtr(%x))
  attn.return %y
}

// -----

// expression (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'max' takes 2 arguments, not 1}}
  %y = attn.map "bt" (max(%x))
  attn.return %y
}

// -----

// expression (C2)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{%x has 2 axes but the expression has 3; give it subscripts}}
  %y = attn.map "btd" (%x)
  attn.return %y
}

// -----

// expression (C2)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{%x is float[B,T], which does not take 1 subscript}}
  %y = attn.map "bt" (%x[t])
  attn.return %y
}

// -----

// expression (C2)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{subscripts may have one '...', and only if the pattern has one}}
  %y = attn.map "bt" (%x[..., t])
  attn.return %y
}

// -----

// expression (C2)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{a subscript must be an integer}}
  %y = attn.map "bt" (%x + %x[b, t / 2])
  attn.return %y
}

// -----

// expression (C3)
attn.graph @f(%q: float[Q,D], %k: float[T,E]) -> (out) {
  // expected-error @below {{axis 'd' is D in %q but E in %k; if that is meant, write the subscript as 'd + 0'}}
  %y = attn.map "qd" (%q + %k[0, d])
  attn.return %y
}

// -----

// expression (C3)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{axis 't' is 4 in 'sizes' but T in %x}}
  %y = attn.map "bt" (%x) sizes (t = 4)
  attn.return %y
}

// -----

// expression (C3)
attn.graph @f(%q: float[Q,D], %k: float[T,E]) -> (out) {
  // expected-error @below {{an axis of '...' is Q here but T in %k}}
  %y = attn.map "..." (%q + %k)
  attn.return %y
}

// -----

// expression (C4)
attn.graph @f(%x: float[B,T], %n: i32) -> (out) {
  // expected-error @below {{'if' needs a boolean, not a number}}
  %y = attn.map "bt" (if %n then %x else 0)
  attn.return %y
}

// -----

// expression (C4)
attn.graph @f(%x: float[B,T], %n: i32) -> (out) {
  // expected-error @below {{'and' needs a boolean, not a number}}
  %y = attn.map "bt" (%x > 0 and %n)
  attn.return %y
}

// -----

// expression (C4)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'mod' needs integers}}
  %y = attn.map "bt" (%x mod 2)
  attn.return %y
}

// -----

// map (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{nothing gives the size of axis 'n'}}
  %y = attn.map "btn" (%x[b, t] + n)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'!=' is written '<>'}}
  %y = attn.mask "bt" %x where (t != b)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'&&' is written 'and'}}
  %y = attn.mask "bt" %x where (t < 2 && b < 2)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'||' is written 'or'}}
  %y = attn.mask "bt" %x where (t < 2 || b < 2)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'%' is written 'mod'}}
  %y = attn.mask "bt" %x where (t % 2 == 0)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{equality is written '=='}}
  %y = attn.mask "bt" %x where (t = b)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{comparisons do not chain}}
  %y = attn.mask "bt" %x where (0 < t < b)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{expected an expression}}
  %y = attn.map "bt" (%x + )
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'2t' is not a number}}
  %y = attn.map "bt" (%x + 2t)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{this integer does not fit in 64 bits}}
  %y = attn.map "bt" (%x + 9223372036854775808)
  attn.return %y
}
