// Differential attention: one causal attention map less lambda times another,
// with each head's result RMS-normalised.
attn.import "masks"
attn.import "norm"

attn.graph @attend(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E])
    -> (out) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.call @causal(%z)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}

attn.graph @differential(
    %q1: float[B,H,Q,D], %q2: float[B,H,Q,D], %k1: float[B,G,T,D],
    %k2: float[B,G,T,D], %v: float[B,G,T,E], %lambda: float, %scale: float[E])
    -> (out) {
  %signal = attn.call @attend(%q1, %k1, %v)
  %noise = attn.call @attend(%q2, %k2, %v)
  %difference = attn.map "bhqe" (%signal - %lambda * %noise)
  %o = attn.call @rms_norm(%difference, %scale, (1e-5))
  attn.return %o
}
