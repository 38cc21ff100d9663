// Causal, with a penalty that grows with distance at a slope for each head.
attn.graph @alibi(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
                  %slope: float[H]) -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D) + %slope[h] * (t - (q + T - Q)))
  %m = attn.mask "bhqt" %z where (t <= q + T - Q)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
