// Multi-token attention. Each head convolves its causal scores over the last
// three queries and the five nearest keys.
attn.graph @multi_token(%q: float[B,H,T,D], %k: float[B,H,T,D],
                        %v: float[B,H,T,E], %taps: float[H,3,5]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  // The convolution must not carry later keys into earlier scores.
  %past = attn.mask "bhqt" %z where (t <= q) fill 0
  %taller = attn.pad "bhqt" %past along "q" before 2
  %padded = attn.pad "bhqt" %taller along "t" before 2 after 2
  %terms = attn.map "bhqtij" (%taps[h, i, j] * %padded[b, h, q + i, t + j])
      sizes (q = T, t = T)
  %convolved = attn.reduce sum "bhqtij" %terms over "ij"
  %m = attn.mask "bhqt" %convolved where (t <= q)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}
