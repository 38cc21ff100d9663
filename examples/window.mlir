// A query sees the `width` keys that end with its own.
attn.graph @window(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
                   %width: i32) -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.mask "bhqt" %z where (t <= q + T - Q and q + T - Q - t < %width)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
