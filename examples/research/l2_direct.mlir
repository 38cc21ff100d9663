// Causal attention that scores a key by its squared distance from the query,
// written as a sum of squared differences and not as a product.
attn.graph @l2_direct(%q: float[B,H,T,D], %k: float[B,H,T,D],
                      %v: float[B,H,T,E]) -> (out) {
  %squares = attn.map "bhqtd" (pow(%q[b, h, q, d] - %k[b, h, t, d], 2))
  %distance = attn.reduce sum "bhqtd" %squares over "d"
  %z = attn.map "bhqt" (-%distance / (2 * sqrt(D)))
  %m = attn.mask "bhqt" %z where (t <= q)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}
