// RetNet's retention: causal, with no softmax. A key's weight is its score,
// times decay[h] for each step back from the query.
attn.graph @retention(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
                      %decay: float[H]) -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D) * exp(log(%decay[h]) * (q + T - Q - t)))
  %w = attn.mask "bhqt" %z where (t <= q + T - Q)
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %w, %v
  attn.return %o
}
