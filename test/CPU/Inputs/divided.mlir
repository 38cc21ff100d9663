attn.graph @divided(%x: float[B,T,H,D], %y: float[B,T,H,D]) -> (out) {
  %q = attn.map "bthd" (%x / sqrt(D))
  %k = attn.map "btnhd" (%y[b, shl(shr(t, n), n), h, d])
      sizes (t = T, n = ceillog2(T - 1))
  %out = attn.einsum "bthd,btnhd->bthn" %q, %k
  attn.return %out
}
