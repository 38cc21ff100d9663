// Each query sees the last `width` keys.
attn.graph @window(%q: float[H,T,D], %k: float[H,T,D], %v: float[H,T,D], %width: i32) -> (out) {
  %s = attn.einsum "hqd,htd->hqt" %q, %k
  %z = attn.map "hqt" (%s / sqrt(D))
  %m = attn.mask "hqt" %z where (t <= q and q - t < %width)
  %p = attn.softmax "hqt" %m over "t"
  %o = attn.einsum "hqt,htd->hqd" %p, %v
  attn.return %o
}
