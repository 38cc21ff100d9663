// Combiner, fixed pattern. Token l of segment s takes one softmax over its own
// segment up to itself and a summary of each earlier segment.
attn.graph @combiner_fixed(
    %x: float[B,S,L,M],
    %wq: float[M,H,D], %wk: float[M,H,D], %wv: float[M,H,E], %wo: float[H,E,N])
    -> (out) {
  %raw = attn.einsum "bslm,mhd->bslhd" %x, %wq
  %q = attn.map "bslhd" (%raw / sqrt(D))
  %k = attn.einsum "bslm,mhd->bslhd" %x, %wk
  %v = attn.einsum "bslm,mhe->bslhe" %x, %wv

  // A summary's key is the largest of its keys, element by element, and its
  // value is what the largest of its queries attends to.
  %top_q = attn.reduce max "bslhd" %q over "l"
  %top_k = attn.reduce max "bslhd" %k over "l"
  %inner = attn.einsum "bshd,bsjhd->bshj" %top_q, %k
  %inner_p = attn.softmax "bshj" %inner over "j"
  %top_v = attn.einsum "bshj,bsjhe->bshe" %inner_p, %v

  %own = attn.einsum "bslhd,bsjhd->bslhj" %q, %k
  %own_m = attn.mask "bslhj" %own where (j <= l)
  %past = attn.einsum "bslhd,buhd->bslhu" %q, %top_k
  %past_m = attn.mask "bslhu" %past where (u < s)
  %own_p, %past_p = attn.softmax "bslhj" %own_m over "j",
                                 "bslhu" %past_m over "u"
  %from_own = attn.einsum "bslhj,bsjhe->bslhe" %own_p, %v
  %from_past = attn.einsum "bslhu,buhe->bslhe" %past_p, %top_v
  %heads = attn.map "bslhe" (%from_own + %from_past)
  %out = attn.einsum "bslhe,hen->bsln" %heads, %wo
  attn.return %out
}
