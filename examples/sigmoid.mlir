// Causal, with a sigmoid in place of softmax, so weights need not sum to 1.
attn.graph @sigmoid(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E])
    -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %w = attn.map "bhqt" (sigmoid(%s / sqrt(D)))
  %p = attn.mask "bhqt" %w where (t <= q + T - Q)
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
