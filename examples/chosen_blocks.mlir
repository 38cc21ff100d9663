// Causal attention to chosen blocks of 64 keys. Each of the C equal runs of
// queries has its own N blocks, so the cost follows N. A negative entry chooses
// nothing.
attn.graph @chosen_blocks(%q: float[B,H,Q,D], %k: float[B,G,T,D],
                          %v: float[B,G,T,E], %blocks: i32[B,G,C,N]) -> (out) {
  %at = attn.map "bgcnj" (%blocks[b, g, c, n] * 64 + j) sizes (j = 64)
  %keys = attn.map "bgcnjd" (%k[b, g, %at[b, g, c, n, j], d])
  %values = attn.map "bgcnje" (%v[b, g, %at[b, g, c, n, j], e])
  %s = attn.einsum "b(gr)(ci)d,bgcnjd->bgrcinj" %q, %keys
  %z = attn.map "bgrcinj" (%s / sqrt(D))
  %m = attn.mask "bgrcinj" %z
      where (%at[b, g, c, n, j] >= 0 and
             %at[b, g, c, n, j] <= c * (Q div C) + i + T - Q)
  %p = attn.softmax "bgrcinj" %m over "nj"
  %o = attn.einsum "bgrcinj,bgcnje->b(gr)(ci)e" %p, %values
  attn.return %o
}
