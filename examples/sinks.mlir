// Causal, with one more logit for each head, whose value is zero.
attn.graph @sinks(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
                  %sink: float[H]) -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.mask "bhqt" %z where (t <= q + T - Q)
  %extra = attn.map "bhq" (%sink[h]) sizes (b = B, q = Q)
  %p, %lost = attn.softmax "bhqt" %m over "t", "bhq" %extra
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
