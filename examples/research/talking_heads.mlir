// Talking heads: causal, with one matrix that mixes the heads' scores and
// another that mixes their weights.
attn.graph @talking_heads(
    %q: float[B,H,T,D], %k: float[B,H,T,D], %v: float[B,H,T,E],
    %mix_scores: float[H,H], %mix_weights: float[H,H]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %mixed_z = attn.einsum "bhqt,hg->bgqt" %z, %mix_scores
  %m = attn.mask "bgqt" %mixed_z where (t <= q)
  %p = attn.softmax "bgqt" %m over "t"
  %mixed_p = attn.einsum "bgqt,gh->bhqt" %p, %mix_weights
  %o = attn.einsum "bhqt,bhte->bhqe" %mixed_p, %v
  attn.return %o
}
