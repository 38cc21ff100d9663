// Combiner, axial mixture. On a grid, token (s, l) takes one softmax over five
// sets: its column and its row so far, and three sets of summaries. A summary's
// key is the largest of its keys, element by element, and its value is what the
// largest of its queries attends to.
attn.graph @combiner_axial_mixture(
    %x: float[B,S,L,M],
    %wq: float[M,H,D], %wk: float[M,H,D], %wv: float[M,H,E], %wo: float[H,E,N])
    -> (out) {
  %raw = attn.einsum "bslm,mhd->bslhd" %x, %wq
  %q = attn.map "bslhd" (%raw / sqrt(D))
  %k = attn.einsum "bslm,mhd->bslhd" %x, %wk
  %v = attn.einsum "bslm,mhe->bslhe" %x, %wv

  // At (s, l), the summary of column l above row s.
  %up_q = attn.scan max "bslhd" %q over "s" exclusive
  %up_k = attn.scan max "bslhd" %k over "s" exclusive
  %up_s = attn.einsum "bslhd,bulhd->bslhu" %up_q, %k
  %up_m = attn.mask "bslhu" %up_s where (u < s)
  %up_p = attn.softmax "bslhu" %up_m over "u"
  %up_v = attn.einsum "bslhu,bulhe->bslhe" %up_p, %v

  // At (s, l), the summary of row s to the left of l.
  %left_q = attn.scan max "bslhd" %q over "l" exclusive
  %left_k = attn.scan max "bslhd" %k over "l" exclusive
  %left_s = attn.einsum "bslhd,bsjhd->bslhj" %left_q, %k
  %left_m = attn.mask "bslhj" %left_s where (j < l)
  %left_p = attn.softmax "bslhj" %left_m over "j"
  %left_v = attn.einsum "bslhj,bsjhe->bslhe" %left_p, %v

  // At (s, l), the summary of row s to the right of l.
  %right_q = attn.scan max "bslhd" %q over "l" reverse exclusive
  %right_k = attn.scan max "bslhd" %k over "l" reverse exclusive
  %right_s = attn.einsum "bslhd,bsjhd->bslhj" %right_q, %k
  %right_m = attn.mask "bslhj" %right_s where (j > l)
  %right_p = attn.softmax "bslhj" %right_m over "j"
  %right_v = attn.einsum "bslhj,bsjhe->bslhe" %right_p, %v

  %s1 = attn.einsum "bslhd,bulhd->bslhu" %q, %k
  %s2 = attn.einsum "bslhd,bsjhd->bslhj" %q, %k
  %s3 = attn.einsum "bslhd,bsjhd->bslhj" %q, %up_k
  %s4 = attn.einsum "bslhd,bulhd->bslhu" %q, %left_k
  %s5 = attn.einsum "bslhd,bulhd->bslhu" %q, %right_k
  %m1 = attn.mask "bslhu" %s1 where (u < s)
  %m2 = attn.mask "bslhj" %s2 where (j <= l)
  %m3 = attn.mask "bslhj" %s3 where (s > 0 and j <> l)
  %m4 = attn.mask "bslhu" %s4 where (l > 0 and u < s)
  %m5 = attn.mask "bslhu" %s5 where (l < L - 1 and u < s)
  %p1, %p2, %p3, %p4, %p5 = attn.softmax
      "bslhu" %m1 over "u", "bslhj" %m2 over "j", "bslhj" %m3 over "j",
      "bslhu" %m4 over "u", "bslhu" %m5 over "u"
  %o1 = attn.einsum "bslhu,bulhe->bslhe" %p1, %v
  %o2 = attn.einsum "bslhj,bsjhe->bslhe" %p2, %v
  %o3 = attn.einsum "bslhj,bsjhe->bslhe" %p3, %up_v
  %o4 = attn.einsum "bslhu,bulhe->bslhe" %p4, %left_v
  %o5 = attn.einsum "bslhu,bulhe->bslhe" %p5, %right_v
  %heads = attn.map "bslhe" (%o1 + %o2 + %o3 + %o4 + %o5)
  %out = attn.einsum "bslhe,hen->bsln" %heads, %wo
  attn.return %out
}
