// Masks for scores of Q queries against T keys. The last query lines up with
// the last key, so query q is at position q + T - Q.

// A query sees no later key.
attn.graph @causal(%scores: float[...,Q,T]) -> (out) {
  %out = attn.mask "...qt" %scores where (t <= q + T - Q)
  attn.return %out
}

// A query sees the `width` keys that end with its own.
attn.graph @window(%scores: float[...,Q,T], %width: i64) -> (out) {
  %out = attn.mask "...qt" %scores
      where (t <= q + T - Q and q + T - Q - t < %width)
  attn.return %out
}

// A query sees the keys at most `radius` positions away, on either side.
attn.graph @band(%scores: float[...,Q,T], %radius: i64) -> (out) {
  %out = attn.mask "...qt" %scores
      where (q + T - Q - t <= %radius and t - (q + T - Q) <= %radius)
  attn.return %out
}

// Sequence b has length[b] keys, and then padding.
attn.graph @padding(%scores: float[B,H,Q,T], %length: i64[B]) -> (out) {
  %out = attn.mask "bhqt" %scores where (t < %length[b])
  attn.return %out
}

// A query sees no later key, except among the first length[b].
attn.graph @prefix(%scores: float[B,H,Q,T], %length: i64[B]) -> (out) {
  %out = attn.mask "bhqt" %scores where (t <= q + T - Q or t < %length[b])
  attn.return %out
}

// A query sees the keys that have the same id as its own position.
attn.graph @document(%scores: float[B,H,Q,T], %ids: i64[B,T]) -> (out) {
  %out = attn.mask "bhqt" %scores
      where (q + T - Q >= 0 and %ids[b, q + T - Q] == %ids[b, t])
  attn.return %out
}
