// 2-simplicial attention. A query scores pairs of keys, one from each of two
// causal windows, by a product of three vectors. A pair's value is the product
// of its two values, element by element.
attn.graph @simplicial(
    %q: float[B,H,Q,D], %k1: float[B,G,T,D], %k2: float[B,G,T,D],
    %v1: float[B,G,T,E], %v2: float[B,G,T,E], %width1: i32, %width2: i32) -> (out) {
  %s = attn.einsum "b(gr)qd,bgud,bgtd->b(gr)qut" %q, %k1, %k2
  %z = attn.map "bhqut" (%s / sqrt(D))
  %m = attn.mask "bhqut" %z
      where (u <= q + T - Q and q + T - Q - u < %width1 and
             t <= q + T - Q and q + T - Q - t < %width2)
  %p = attn.softmax "bhqut" %m over "ut"
  %o = attn.einsum "b(gr)qut,bgue,bgte->b(gr)qe" %p, %v1, %v2
  attn.return %o
}
