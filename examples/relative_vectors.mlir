// Shaw's relative positions. The offset from query to key, clipped to K either
// way, picks a learned vector to add to the key and another to add to the value.
attn.graph @relative_vectors(
    %q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
    %rel_k: float[2*K+1,D], %rel_v: float[2*K+1,E]) -> (out) {
  %entry = attn.map "qt" (min(max(t - (q + T - Q), -K), K) + K)
      sizes (q = Q, t = T)
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %by_entry = attn.einsum "bhqd,nd->bhqn" %q, %rel_k
  %z = attn.map "bhqt" ((%s + %by_entry[b, h, q, %entry[q, t]]) / sqrt(D))
  %p = attn.softmax "bhqt" %z over "t"
  %added = attn.map "qte" (%rel_v[%entry[q, t], e])
  %content = attn.einsum "b(gr)qt,bgte->b(gr)qe" %p, %v
  %place = attn.einsum "bhqt,qte->bhqe" %p, %added
  %o = attn.map "bhqe" (%content + %place)
  attn.return %o
}
