// Causal, but every query sees the first prefix[b] keys.
attn.graph @prefix_lm(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
                      %prefix: i32[B]) -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.mask "bhqt" %z where (t <= q + T - Q or t < %prefix[b])
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
