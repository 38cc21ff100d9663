// Multi-head latent attention, causal. All heads share one compressed cache.
// The key and value projections move to the query's side, so no head's keys or
// values are ever made. A second, rotated part of the score carries position.
attn.graph @latent(
    %q: float[B,H,Q,D], %q_rope: float[B,H,Q,R], %latent: float[B,T,C],
    %k_rope: float[B,T,R], %wk: float[H,D,C], %wv: float[H,C,E]) -> (out) {
  %absorbed = attn.einsum "bhqd,hdc->bhqc" %q, %wk
  %content = attn.einsum "bhqc,btc->bhqt" %absorbed, %latent
  %place = attn.einsum "bhqr,btr->bhqt" %q_rope, %k_rope
  %z = attn.map "bhqt" ((%content + %place) / sqrt(D + R))
  %m = attn.mask "bhqt" %z where (t <= q + T - Q)
  %p = attn.softmax "bhqt" %m over "t"
  %mixed = attn.einsum "bhqt,btc->bhqc" %p, %latent
  %o = attn.einsum "bhqc,hce->bhqe" %mixed, %wv
  attn.return %o
}
