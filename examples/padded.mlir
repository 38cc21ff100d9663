// Sequence b has length[b] keys. With Q = 1 this is batched decoding.
attn.graph @padded(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
                   %length: i32[B]) -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.mask "bhqt" %z where (t < %length[b])
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
