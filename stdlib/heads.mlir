// Projections into and out of attention heads.

// Gives each token a vector for each head.
attn.graph @project(%x: float[...,T,M], %w: float[M,H,D], %bias: float[H,D])
    -> (out) {
  %product = attn.einsum "...tm,mhd->...thd" %x, %w
  %y = attn.map "...thd" (%product + %bias[h, d])
  attn.return %y
}

// Joins the heads' vectors into one for each token.
attn.graph @combine(%x: float[...,T,H,E], %w: float[H,E,N], %bias: float[N])
    -> (out) {
  %product = attn.einsum "...the,hen->...tn" %x, %w
  %y = attn.map "...tn" (%product + %bias[n])
  attn.return %y
}
