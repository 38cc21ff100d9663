// Shaw's relative positions in self-attention. An odd number N of offsets, with
// 0 in the middle, each have a vector for the key and one for the value. Keys
// that are further away use the first or the last.
attn.graph @shaw(%q: float[B,H,T,D], %k: float[B,H,T,D], %v: float[B,H,T,E],
                 %rel_k: float[N,D], %rel_v: float[N,E]) -> (out)
    sizes (K = floordiv(N, 2)) {
  %offset = attn.map "qt" (min(max(t - q, -K), K) + K) sizes (q = T, t = T)
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %by_offset = attn.einsum "bhqd,nd->bhqn" %q, %rel_k
  %z = attn.map "bhqt" ((%s + %by_offset[b, h, q, %offset[q, t]]) / sqrt(D))
  %p = attn.softmax "bhqt" %z over "t"
  %pair_v = attn.map "qte" (%rel_v[%offset[q, t], e])
  %from_values = attn.einsum "bhqt,bhte->bhqe" %p, %v
  %from_offsets = attn.einsum "bhqt,qte->bhqe" %p, %pair_v
  %o = attn.map "bhqe" (%from_values + %from_offsets)
  attn.return %o
}
