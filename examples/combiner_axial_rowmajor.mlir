// Combiner, row-major axial pattern. Token l of segment s takes one softmax
// over its own segment up to itself and position l of each earlier segment,
// which has first attended to all of that segment.
attn.import "norm"

attn.graph @combiner_axial_rowmajor(
    %x: float[B,S,L,M], %w_row: float[H,E,M], %w_row_key: float[M,H,D],
    %ln_scale: float[M], %ln_bias: float[M],
    %wq: float[M,H,D], %wk: float[M,H,D], %wv: float[M,H,E], %wo: float[H,E,N])
    -> (out) {
  %raw = attn.einsum "bslm,mhd->bslhd" %x, %wq
  %q = attn.map "bslhd" (%raw / sqrt(D))
  %k = attn.einsum "bslm,mhd->bslhd" %x, %wk
  %v = attn.einsum "bslm,mhe->bslhe" %x, %wv

  %own = attn.einsum "bslhd,bsjhd->bslhj" %q, %k
  %row_p = attn.softmax "bslhj" %own over "j"
  %row = attn.einsum "bslhj,bsjhe->bslhe" %row_p, %v
  %update = attn.einsum "bslhe,hem->bslm" %row, %w_row
  %residual = attn.map "bslm" (%update + %x)
  %normed = attn.call @layer_norm(%residual, %ln_scale, %ln_bias, (1e-6))
  %row_k = attn.einsum "bslm,mhd->bslhd" %normed, %w_row_key

  %own_m = attn.mask "bslhj" %own where (j <= l)
  %past = attn.einsum "bslhd,bulhd->bslhu" %q, %row_k
  %past_m = attn.mask "bslhu" %past where (u < s)
  %own_p, %past_p = attn.softmax "bslhj" %own_m over "j",
                                 "bslhu" %past_m over "u"
  %from_own = attn.einsum "bslhj,bsjhe->bslhe" %own_p, %v
  %from_past = attn.einsum "bslhu,bulhe->bslhe" %past_p, %row
  %heads = attn.map "bslhe" (%from_own + %from_past)
  %out = attn.einsum "bslhe,hen->bsln" %heads, %wo
  attn.return %out
}
