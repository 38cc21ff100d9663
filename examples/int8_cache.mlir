// Attention over an int8 cache with a scale for each key and each value.
// Sequence b has length[b] keys, and its last query lines up with the last.
attn.graph @int8_cache(
    %q: float[B,H,Q,D], %k: i8[B,G,T,D], %v: i8[B,G,T,E],
    %k_scale: float[B,G,T], %v_scale: float[B,G,T], %length: i32[B]) -> (out) {
  %keys = attn.map "bgtd" (%k * %k_scale[b, g, t])
  %values = attn.map "bgte" (%v * %v_scale[b, g, t])
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %keys
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.mask "bhqt" %z where (t <= q + %length[b] - Q)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %values
  attn.return %o
}
