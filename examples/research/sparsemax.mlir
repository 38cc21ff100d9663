// One step of Newton's method towards the threshold at which each row of
// relu(z - threshold) sums to 1. It is exact once the right scores are above
// the guess, so the last step alone gives the gradient.
attn.graph @newton_step(%z: float[B,H,Q,T], %guess: float[B,H,Q]) -> (threshold) {
  %fixed = attn.stop_gradient %guess
  %excess = attn.map "bhqt" (relu(%z - %fixed[b, h, q]))
  %is_above = attn.map "bhqt" (if %z > %fixed[b, h, q] then 1.0 else 0.0)
  %total = attn.reduce sum "bhqt" %excess over "t"
  %count = attn.reduce sum "bhqt" %is_above over "t"
  %better = attn.map "bhq" (%fixed + (%total - 1) / %count)
  attn.return %better
}

// Causal attention with sparsemax for softmax, so that most weights are 0.
attn.graph @sparsemax(%q: float[B,H,T,D], %k: float[B,H,T,D],
                      %v: float[B,H,T,E]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.mask "bhqt" %z where (t <= q)
  %top = attn.reduce max "bhqt" %m over "t"
  // No weight exceeds 1, so the threshold is at least this.
  %guess0 = attn.map "bhq" (%top - 1)
  %guess1 = attn.call @newton_step(%m, %guess0)
  %guess2 = attn.call @newton_step(%m, %guess1)
  %guess3 = attn.call @newton_step(%m, %guess2)
  %guess4 = attn.call @newton_step(%m, %guess3)
  %guess5 = attn.call @newton_step(%m, %guess4)
  %guess6 = attn.call @newton_step(%m, %guess5)
  %guess7 = attn.call @newton_step(%m, %guess6)
  %threshold = attn.call @newton_step(%m, %guess7)
  %p = attn.map "bhqt" (relu(%m - %threshold[b, h, q]))
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}
