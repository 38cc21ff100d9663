// Causal attention within each of the documents packed into a sequence.
attn.graph @document(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
                     %doc: i32[B,T]) -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.mask "bhqt" %z
      where (t <= q + T - Q and %doc[b, q + T - Q] == %doc[b, t])
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
