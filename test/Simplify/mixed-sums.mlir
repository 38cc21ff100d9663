// RUN: attn-opt %s --split-input-file --attn-inline --attn-check-mixed-sums --verify-diagnostics -o /dev/null

attn.graph @to_a_contraction(%s: float[Q,T], %v: float[T,E]) -> (out) {
  %a = attn.mask "qt" %s where (t <= q)
  %b = attn.mask "qt" %s where (t <= q and q - t < 4)
  // expected-error @+1 {{%w adds terms under different masks, so it would lose a term wherever only the other is excluded, and it reaches %o with no softmax or exp between; give the masks a fill of 0}}
  %w = attn.map "qt" (0.5 * %a - %b)
  %x = attn.map "qt" (tanh(%w))
  %o = attn.einsum "qt,te->qe" %x, %v
  attn.return %o
}

// -----

attn.graph @transposed(%s: float[T,T]) -> (out) {
  %a = attn.mask "qt" %s where (t <= q)
  %b = attn.rearrange "qt->tq" %a
  // expected-error @+1 {{reaches the result out}}
  %w = attn.map "qt" (%a + %b)
  attn.return %w
}

// -----

attn.graph @shifted(%x: float[T]) -> (out) {
  %padded = attn.pad "t" %x along "t" before 1 excluded
  // expected-error @+1 {{reaches %o}}
  %w = attn.map "t" (%padded[t + 0] + %padded[t + 1]) sizes (t = T)
  %o = attn.reduce sum "t" %w over "t"
  attn.return %o
}

// -----

attn.graph @beside_weights(%s: float[Q,T]) -> (out) {
  %a = attn.mask "qt" %s where (t <= q)
  %p = attn.softmax "qt" %a over "t"
  %near = attn.mask "qt" %p where (q - t < 4)
  // expected-error @+1 {{reaches the result out}}
  %w = attn.map "qt" (%p + %near)
  attn.return %w
}

// -----

attn.graph @through_a_maximum(%s: float[Q,T]) -> (out) {
  %a = attn.mask "qt" %s where (t <= q)
  %b = attn.mask "qt" %s where (t > 3)
  // expected-error @+1 {{reaches the result out}}
  %w = attn.map "qt" (%a + %b)
  %top = attn.reduce max "qt" %w over "t"
  attn.return %top
}

// -----

attn.graph @scores(%s: float[Q,T], %bias: float[Q,T]) -> (weights, by_hand, entropy) {
  %a = attn.mask "qt" %s where (t <= q)
  %b = attn.mask "qt" %bias where (t > 3)
  %z = attn.map "qt" (%a + %b)
  %p = attn.softmax "qt" %z over "t"
  %top = attn.reduce max "qt" %z over "t"
  %raised = attn.map "qt" (exp(%z - %top[q]))
  %terms = attn.map "qt" (%p * %z)
  attn.return %p, %raised, %terms
}

// -----

attn.import "masks"
attn.graph @same_masks(%s: float[B,H,Q,T], %z: float[B,H,Q,T], %length: i32[B]) -> (called, spelt) {
  %a = attn.call @padding(%s, %length)
  %b = attn.call @padding(%z, %length)
  %called = attn.map "bhqt" (%a + %b)
  %c = attn.mask "bhqt" %s where (t <= q and t > 2)
  %early = attn.mask "abij" %z where (i >= j)
  %d = attn.mask "bhqt" %early where (2 < t)
  %spelt = attn.map "bhqt" (%c + %d + %z)
  attn.return %called, %spelt
}

// -----

attn.graph @cured(%s: float[Q,T]) -> (filled, masked_again, both) {
  %a = attn.mask "qt" %s where (t <= q)
  %b = attn.mask "qt" %a where (t > 3)
  %open = attn.mask "qt" %s where (t > 5) fill 0
  %filled = attn.map "qt" (%a + %open)
  %w = attn.map "qt" (%a + %b)
  %masked_again = attn.mask "qt" %w where (t > 3)
  %both = attn.mask "qt" %w where (present(%w))
  attn.return %filled, %masked_again, %both
}

// -----

attn.graph @weights_are_no_bias(%s: float[Q,T]) -> (out) {
  %p = attn.softmax "qt" %s over "t"
  %near = attn.mask "qt" %p where (q - t < 4)
  // expected-error @+1 {{reaches the result out}}
  %w = attn.map "qt" (%p + %near)
  attn.return %w
}

// -----

attn.graph @twice(%x: float[...,D]) -> (out) {
  %y = attn.map "...d" (2 * %x)
  attn.return %y
}

attn.graph @round_trips(%x: float[B,T,D], %length: i32[B]) -> (out) {
  %a = attn.mask "btd" %x where (t < %length[b])
  %called = attn.call @twice(%a)
  %split = attn.rearrange "b(cl)d->bcld" %a sizes (l = 4)
  %merged = attn.rearrange "bcld->b(cl)d" %split
  %w = attn.map "btd" (%a + %called + %merged)
  attn.return %w
}
