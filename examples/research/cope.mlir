// Contextual position encoding. A key's position is the sum of the gates,
// sigmoid(score), from it to the query. That is seldom whole, so its bias is
// interpolated between those of the two nearest of N embeddings.
attn.graph @cope(%q: float[B,H,T,D], %k: float[B,H,T,D], %v: float[B,H,T,E],
                 %embeddings: float[N,D]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.mask "bhqt" %z where (t <= q)
  %gate = attn.map "bhqt" (sigmoid(%m))
  %count = attn.scan sum "bhqt" %gate over "t" reverse
  %position = attn.map "bhqt" (min(%count, N - 1))
  %below = attn.map "bhqt" (i64(floor(%position)))
  %fraction = attn.map "bhqt" (%position - %below)
  %bias = attn.einsum "bhqd,nd->bhqn" %q, %embeddings
  %biased = attn.map "bhqt"
      (%m + (1 - %fraction) * %bias[b, h, q, %below] +
       %fraction * %bias[b, h, q, min(%below + 1, N - 1)])
  %p = attn.softmax "bhqt" %biased over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}
