// Causal, with weights dropped at random.
attn.graph @dropout(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
                    %rate: f32, %seed: i64) -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.mask "bhqt" %z where (t <= q + T - Q)
  %p = attn.softmax "bhqt" %m over "t"
  %kept = attn.dropout "bhqt" %p rate (%rate) seed (%seed)
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %kept, %v
  attn.return %o
}
