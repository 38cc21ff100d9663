// Causal attention whose queries and keys are RMS-normalised, then rotated.
attn.import "masks"
attn.import "norm"
attn.import "rotary"

attn.graph @rotary_qk_norm(
    %q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
    %q_scale: float[D], %k_scale: float[D]) -> (out) {
  %q_unit = attn.call @rms_norm(%q, %q_scale, (1e-6))
  %k_unit = attn.call @rms_norm(%k, %k_scale, (1e-6))
  %q_turned = attn.call @rotary(%q_unit, (T - Q), (10000.0))
  %k_turned = attn.call @rotary(%k_unit, (0), (10000.0))
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q_turned, %k_turned
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.call @causal(%z)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  attn.return %o
}
