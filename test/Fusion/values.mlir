// RUN: split-file %s %t
// DEFINE: %{run} = attn-run --random Q=11,T=37,D=8
// RUN: %{run} --check %t/repeated_factor
// RUN: %{run} --check %t/exact_quotient
// RUN: %{run} --check %t/lowest_fill
// RUN: %{run} --check %t/lowest_bias
// RUN: %{run} --check %t/masked_values
// RUN: %{run} --check %t/masked_values_with_gain
// RUN: %{run} --check %t/excluded_position
// RUN: not %{run} %t/faulty_condition 2>&1 | FileCheck %s
// RUN: not %{run} --target reference %t/faulty_condition 2>&1 | FileCheck %s
// RUN: not %{run} %t/faulty_predicate 2>&1 | FileCheck %s
// RUN: not %{run} --target reference %t/faulty_predicate 2>&1 | FileCheck %s
// RUN: not %{run} %t/faulty_subscript 2>&1 | FileCheck %s
// RUN: not %{run} --target reference %t/faulty_subscript 2>&1 | FileCheck %s
// RUN: not %{run} %t/no_width 2>&1 | FileCheck %s

// Graphs that tempt fusion into a wrong answer.

//--- repeated_factor
// A product that is used twice is not linear in the weights.
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %p = attn.softmax "qt" %s over "t"
  %w = attn.map "qt" ((%p * 3) * (%p * 3))
  %o = attn.einsum "qt,td->qd" %w, %v
  attn.return %o
}

//--- exact_quotient
// 41 times its reciprocal is less than 1.
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %o = attn.map "t" (floor(t / 41)) sizes (t = 10 * T)
  attn.return %o
}

//--- lowest_fill
// A score of -inf excuses a bad index in the values.
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %m = attn.mask "qt" %s where (t < T - 1) fill -inf
  %p = attn.softmax "qt" %m over "t"
  %next = attn.map "td" (%v[t + 1, d]) sizes (t = T)
  %o = attn.einsum "qt,td->qd" %p, %next
  attn.return %o
}

//--- lowest_bias
// So does a bias of -inf, when the weights take a second sweep.
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %m = attn.map "qt" (%s + (if t < T - 1 then 0 else -inf))
  %p = attn.softmax "qt" %m over "t"
  %w = attn.map "qt" (%p * %p)
  %next = attn.map "td" (%v[t + 1, d]) sizes (t = T)
  %o = attn.einsum "qt,td->qd" %w, %next
  attn.return %o
}

//--- masked_values
// An excluded value hides a weight of NaN.
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %spoilt = attn.map "td" (if t < 3 then %k else 0 / 0)
  %s = attn.einsum "qd,td->qt" %q, %spoilt
  %some = attn.mask "td" %v where (t < 3 and d <> t)
  %o = attn.einsum "qt,td->qd" %s, %some
  attn.return %o
}

//--- masked_values_with_gain
// It hides a factor of NaN too.
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %p = attn.softmax "qt" %s over "t"
  %w = attn.map "qt" (%p * (if t < 3 then 2 else 0 / 0))
  %some = attn.mask "td" %v where (t < 3)
  %o = attn.einsum "qt,td->qd" %w, %some
  attn.return %o
}

//--- excluded_position
// An update writes nothing there.
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %back = attn.map "t" (T - 1 - t) sizes (t = T)
  %some = attn.mask "t" %back where (t < 3)
  %o = attn.update "td" %k[%some[t], d] = %v
  attn.return %o
}

// A faulty choice cannot excuse itself by choosing an excluded element.
// CHECK: an index into axis 0 of k is out of range

//--- faulty_condition
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %some = attn.mask "td" %v where (t < T - 1)
  %o = attn.map "td" (if %k[t + 1, d] > 0 then %some else %some * 2)
  attn.return %o
}

//--- faulty_predicate
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %some = attn.mask "td" %v where (t < T - 1)
  %o = attn.mask "td" %some where (%k[t + 1, d] > 0) fill (%some)
  attn.return %o
}

//--- faulty_subscript
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %some = attn.mask "td" %v where (t < T - 1)
  %o = attn.map "td" (%some[T - 1 - i64(0 * %k[t + 1, d]), d]) sizes (t = T)
  attn.return %o
}

//--- no_width
// The scores are checked even if the values are empty.
attn.graph @f(%q: float[Q,D], %k: float[T,D], %v: float[T,0]) -> (out, lse) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %z = attn.map "qt" (%s + %k[t + 1, 0])
  %p, %lse = attn.softmax "qt" %z over "t"
  %o = attn.einsum "qt,te->qe" %p, %v
  attn.return %o, %lse
}
