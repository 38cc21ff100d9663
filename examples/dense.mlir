// Every query sees every key. H query heads share G key heads.
attn.graph @dense(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E])
    -> (out, lse: f32) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %p, %lse = attn.softmax "bhqt" %z over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o, %lse
}
