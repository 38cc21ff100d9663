// RUN: attn-opt %s --split-input-file --verify-diagnostics

// The constraints of the other ops.

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{unknown op 'attn.sofmax'; did you mean 'attn.softmax'?}}
  %y = attn.sofmax "bt" %x over "t"
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{unknown op 'softmax'; did you mean 'attn.softmax'?}}
  %y = softmax "bt" %x over "t"
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{expected an op}}
  %y = %x
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{this attn.map has 1 result, not 2}}
  %y, %z = attn.map "bt" (%x)
  attn.return %y
}

// -----

// mask (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{the predicate must be a boolean, not an integer}}
  %y = attn.mask "bt" %x where (t)
  attn.return %y
}

// -----

// mask (C2)
attn.graph @f(%x: i32[T]) -> (out) {
  // expected-error @below {{the fill must be an integer, not a float}}
  %y = attn.mask "t" %x where (t > 0) fill 0.5
  attn.return %y
}

// -----

// softmax (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{a softmax needs an axis to be over}}
  %y = attn.softmax "bt" %x
  attn.return %y
}

// -----

// softmax (C2)
attn.graph @f(%q: float[Q,D], %k: float[T,E]) -> (out) {
  // expected-error @below {{the axes that the softmax is not over are [Q] in %q but [T] in %k}}
  %p, %r = attn.softmax "qd" %q over "d", "te" %k over "e"
  attn.return %p
}

// -----

// softmax (C3)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{this attn.softmax has 2 results, not 3}}
  %p, %l, %z = attn.softmax "bt" %x over "t"
  attn.return %p
}

// -----

// reduce (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{a reduce needs an axis to be over}}
  %y = attn.reduce sum "bt" %x over ""
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{expected 'sum' or 'max'}}
  %y = attn.reduce mean "bt" %x over "t"
  attn.return %y
}

// -----

// scan (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{expected one axis, but "bt" names 2}}
  %y = attn.scan sum "bt" %x over "bt"
  attn.return %y
}

// -----

// slice (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{expected one axis, but "" names 0}}
  %y = attn.slice "bt" %x along ""
  attn.return %y
}

// -----

// slice (C2)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{cannot slice from 0 to T + 1: axis 't' of %x is T}}
  %y = attn.slice "bt" %x along "t" to T + 1
  attn.return %y
}

// -----

// slice (C2)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{cannot slice from 3 to 2}}
  %y = attn.slice "bt" %x along "t" from 3 to 2
  attn.return %y
}

// -----

// pad (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{expected one axis}}
  %y = attn.pad "bt" %x along "bt" before 1
  attn.return %y
}

// -----

// pad (C2)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{a size must be whole and not negative, but this one is -1}}
  %y = attn.pad "bt" %x along "t" before -1
  attn.return %y
}

// -----

// pad (C3)
attn.graph @f(%x: i32[T]) -> (out) {
  // expected-error @below {{the fill must be an integer, not a float}}
  %y = attn.pad "t" %x along "t" before 1 fill 0.5
  attn.return %y
}

// -----

// pad (C3)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{the fill of a pad must be a literal}}
  %y = attn.pad "bt" %x along "t" before 1 fill (T)
  attn.return %y
}

// -----

// concat (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{expected one axis}}
  %y = attn.concat "bt" %x, %x along "bt"
  attn.return %y
}

// -----

// concat (C2)
attn.graph @f(%q: float[Q,D], %k: float[T,E]) -> (out) {
  // expected-error @below {{axis 'd' is D in %q but E in %k}}
  %y = attn.concat "td" %q, %k along "t"
  attn.return %y
}

// -----

// concat (C3)
attn.graph @f(%cache: float[N], %x: float[T], %n: i32[T]) -> (out) {
  // expected-error @below {{an element of %x is a float but one of %n is an integer}}
  %y = attn.concat "t" %x, %n along "t"
  attn.return %y
}

// -----

// dropout (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{the seed must be an integer, not a float}}
  %y = attn.dropout "bt" %x rate (0.1) seed (0.5)
  attn.return %y
}

// -----

// dropout (C1)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{%x has 2 axes but the expression has 0}}
  %y = attn.dropout "bt" %x rate (%x) seed (1)
  attn.return %y
}

// -----

// dropout (C2)
attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{a stream must be from 0 to 4294967295}}
  %y = attn.dropout "bt" %x rate (0.1) seed (1) stream -1
  attn.return %y
}

// -----

// update (C1)
attn.graph @f(%cache: float[N], %x: float[T], %n: i32[T]) -> (out) {
  // expected-error @below {{expected a tensor to update}}
  %y = attn.update "t" (t) = %x
  attn.return %y
}

// -----

// update (C1)
attn.graph @f(%cache: float[N], %x: float[T], %n: i32[T]) -> (out) {
  // expected-error @below {{an element of %cache is a float but one of %n is an integer}}
  %y = attn.update "t" %cache[t + 1] = %n
  attn.return %y
}

// -----

// update (C2)
attn.graph @f(%cache: float[N], %x: float[T], %n: i32[T]) -> (out) {
  // expected-error @below {{axis 't' is T in %x but N in %cache}}
  %y = attn.update "t" %cache[t] = %x
  attn.return %y
}

// -----

// update (C2)
attn.graph @f(%cache: float[N], %x: float[T], %n: i32[T]) -> (out) {
  // expected-error @below {{the predicate must be a boolean}}
  %y = attn.update "t" %cache[t + 1] = %x where (%n)
  attn.return %y
}

// -----

// update (C3)
attn.graph @f(%cache: float[T|1], %x: float[T]) -> (out) {
  // expected-error @below {{%cache cannot be updated, since it may broadcast}}
  %y = attn.update "t" %cache[t] = %x
  attn.return %y
}

// -----

// scatter (C1)
attn.graph @f(%x: float[T]) -> (out) {
  // expected-error @below {{[T,2] does not take 1 subscript}}
  %y = attn.scatter "t" %x into [T,2] at [t]
  attn.return %y
}

// -----

// scatter (C1)
attn.graph @f(%x: float[T]) -> (out) {
  // expected-error @below {{a subscript must be an integer}}
  %y = attn.scatter "t" %x into [T] at [t / 2]
  attn.return %y
}

// -----

// scan (C2)
attn.graph @f(%x: float[B,T], %starts: bool[T]) -> (out) {
  // expected-error @below {{the segments must be bool[B,T], but %starts is i1[T]}}
  %y = attn.scan sum "bt" %x over "t" segments %starts
  attn.return %y
}
