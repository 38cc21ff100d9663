attn.graph @attend(%q: float[Q,D], %k: float[T,D], %v: float[T,E]) -> (out) {
  %s = attn.einsum "qd,td->qt" %q, %k
  %m = attn.mask "qt" %s where (t <= q)
  %p = attn.softmax "qt" %m over "t"
  %o = attn.einsum "qt,te->qe" %p, %v
  attn.return %o
}
