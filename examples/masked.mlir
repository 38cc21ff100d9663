// A boolean tensor says which keys each query sees.
attn.graph @masked(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
                   %mask: i1[B|1,H|1,Q|1,T]) -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.mask "bhqt" %z where (%mask)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
