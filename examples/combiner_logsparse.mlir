// Combiner, log-sparse pattern. Token t takes one softmax over itself and, for
// each bit n that is set in t, the summary of the 2^n tokens that end where t
// has its lower bits cleared. A summary's key is the largest of its keys,
// element by element, and its value is what the largest query attends to.
attn.graph @combiner_logsparse(
    %x: float[B,T,M],
    %wq: float[M,H,D], %wk: float[M,H,D], %wv: float[M,H,E], %wo: float[H,E,N])
    -> (out) {
  %raw = attn.einsum "btm,mhd->bthd" %x, %wq
  %q = attn.map "bthd" (%raw / sqrt(D))
  %k = attn.einsum "btm,mhd->bthd" %x, %wk
  %v = attn.einsum "btm,mhe->bthe" %x, %wv

  // Summary i covers the tokens from i, less its lowest bit, to just before i.
  %covers = attn.map "it" (bitand(i, i - 1) <= t and t < i) sizes (i = T, t = T)
  %all_q = attn.map "bithd" (%q[b, t, h, d]) sizes (i = T)
  %all_k = attn.map "bithd" (%k[b, t, h, d]) sizes (i = T)
  %some_q = attn.mask "bithd" %all_q where (%covers[i, t])
  %some_k = attn.mask "bithd" %all_k where (%covers[i, t])
  %top_q = attn.reduce max "bithd" %some_q over "t"
  %top_k = attn.reduce max "bithd" %some_k over "t"
  %inner = attn.einsum "bihd,bthd->bhit" %top_q, %k
  %inner_m = attn.mask "bhit" %inner where (%covers[i, t])
  %inner_p = attn.softmax "bhit" %inner_m over "t"
  %top_v = attn.einsum "bhit,bthe->bihe" %inner_p, %v

  %level_k = attn.map "btnhd" (%top_k[b, shl(shr(t, n), n), h, d])
      sizes (t = T, n = ceillog2(T - 1))
  %level_v = attn.map "btnhe" (%top_v[b, shl(shr(t, n), n), h, e])
      sizes (t = T, n = ceillog2(T - 1))
  %past = attn.einsum "bthd,btnhd->bthn" %q, %level_k
  %past_m = attn.mask "bthn" %past where (bitand(shr(t, n), 1) == 1)
  %self = attn.einsum "bthd,bthd->bth" %q, %k
  %past_p, %self_p = attn.softmax "bthn" %past_m over "n", "bth" %self
  %from_past = attn.einsum "bthn,btnhe->bthe" %past_p, %level_v
  %heads = attn.map "bthe" (%from_past + %self_p[b, t, h] * %v)
  %out = attn.einsum "bthe,hen->btn" %heads, %wo
  attn.return %out
}
