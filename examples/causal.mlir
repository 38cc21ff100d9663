// A query sees no later key. The last query lines up with the last key.
attn.graph @causal(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E])
    -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.mask "bhqt" %z where (t <= q + T - Q)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
