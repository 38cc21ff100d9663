// A learned bias for each head and each distance from query to key.
attn.graph @rel_bias(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
                     %table: float[H,Q+T-1]) -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D) + %table[h, t - q + Q - 1])
  %p = attn.softmax "bhqt" %z over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
