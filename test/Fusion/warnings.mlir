// RUN: attn-opt %s --split-input-file --attn-specialize --attn-fuse --verify-diagnostics

// A temporary with an element for each query and key is whole only with a warning.

attn.graph @scans_along_both_sides(%q: float[Q,D], %k: float[T,D], %v: float[T,D]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  // expected-warning @below {{%along is stored whole}}
  %along = attn.scan sum "qt" %s over "t"
  // expected-warning @below {{%across is stored whole, as [Q,T], because %o cannot take it in blocks along any length}}
  %across = attn.scan sum "qt" %along over "q"
  %o = attn.einsum "qt,td->qd" %across, %v
  attn.return %o
}

// -----

attn.graph @statistics_for_each_pair(%q: float[H,Q,D], %k: float[T,D]) -> (out) {
  %s = attn.einsum "hqd,td->hqt" %q, %k
  %p = attn.softmax "hqt" %s over "h"
  %o = attn.einsum "hqt,td->hqd" %p, %k
  attn.return %o
}

// -----

// None of these is a matrix of scores.
attn.graph @projection_that_is_split_into_heads(%x: float[T,M], %w: float[64*H,M]) -> (out) {
  %y = attn.einsum "tm,nm->tn" %x, %w
  %q = attn.rearrange "t(hd)->htd" %y sizes (d = 64)
  %o = attn.einsum "hqd,htd->hqt" %q, %q
  attn.return %o
}

// -----

attn.graph @as_many_keys_as_features(%q: float[Q,64], %x: float[64,M], %w: float[M,64]) -> (out) {
  %k = attn.einsum "tm,md->td" %x, %w
  %s = attn.einsum "qd,td->qt" %q, %k
  %p = attn.softmax "qt" %s over "t"
  %o = attn.einsum "qt,td->qd" %p, %k
  attn.return %o
}

// -----

attn.graph @softmax_over_features(%x: float[B,T,M], %w: float[M,D]) -> (out) {
  %q = attn.einsum "btm,md->btd" %x, %w
  %p = attn.softmax "btd" %q over "d"
  %state = attn.einsum "btd,bte->bde" %q, %q
  %o = attn.einsum "btd,bde->bte" %p, %state
  attn.return %o
}
