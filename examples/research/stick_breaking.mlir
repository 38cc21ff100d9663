// Stick-breaking attention. From the nearest earlier key back, each takes the
// share sigmoid(score) of the weight that is left. There is no softmax.
attn.graph @stick_breaking(%q: float[B,H,T,D], %k: float[B,H,T,D],
                           %v: float[B,H,T,E]) -> (out) {
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %earlier = attn.mask "bhqt" %z where (t < q)
  // softplus(z) is -log(1 - sigmoid(z)), and z - softplus(z) is log sigmoid(z).
  %softplus = attn.map "bhqt" (relu(%earlier) + log1p(exp(-abs(%earlier))))
  %spent = attn.scan sum "bhqt" %softplus over "t" reverse
  %p = attn.map "bhqt" (exp(%earlier - %spent))
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}
