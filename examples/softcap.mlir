// Causal, with scores squashed into the range from -cap to cap.
attn.graph @softcap(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
                    %cap: float) -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%cap * tanh(%s / sqrt(D) / %cap))
  %m = attn.mask "bhqt" %z where (t <= q + T - Q)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
