// Forgetting attention: causal, and each token's gate, sigmoid(gate), scales
// the weight of every key before it.
attn.graph @forgetting(%q: float[B,H,Q,D], %k: float[B,G,T,D],
                       %v: float[B,G,T,E], %gate: float[B,H,T]) -> (out) {
  %decay = attn.map "bht" (min(%gate, 0) - log1p(exp(-abs(%gate))))
  // Long f32 sums lose their small differences, but multiples of 1/64 add exactly.
  %coarse = attn.map "bht" (round(64 * %decay) / 64)
  %fine = attn.map "bht" (%decay - %coarse)
  %after = attn.scan sum "bht" %coarse over "t" reverse exclusive
  %rest = attn.scan sum "bht" %fine over "t" reverse exclusive
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt"
      (%s / sqrt(D) + (%after[b, h, t] - %after[b, h, q + T - Q]) +
       (%rest[b, h, t] - %rest[b, h, q + T - Q]))
  %m = attn.mask "bhqt" %z where (t <= q + T - Q)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
