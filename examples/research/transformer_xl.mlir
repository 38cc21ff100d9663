// Transformer-XL. A query meets each key, and also a vector for its distance
// from that key. Each of the two products adds a learned bias to the query.
attn.graph @transformer_xl(
    %q: float[B,H,T,D], %k: float[B,H,T,D], %v: float[B,H,T,E],
    %distances: float[H,T,D], %content_bias: float[H,1,D],
    %distance_bias: float[H,1,D]) -> (out) {
  %content_q = attn.map "bhqd" (%q + %content_bias[h, 0, d])
  %distance_q = attn.map "bhqd" (%q + %distance_bias[h, 0, d])
  %by_content = attn.einsum "bhqd,bhtd->bhqt" %content_q, %k
  %by_distance = attn.einsum "bhqd,hnd->bhqn" %distance_q, %distances
  %z = attn.map "bhqt" ((%by_content + %by_distance[b, h, q, q - t]) / sqrt(D))
  %m = attn.mask "bhqt" %z where (t <= q)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}
