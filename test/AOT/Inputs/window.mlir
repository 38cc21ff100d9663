attn.graph @window(%q: float[H,T,D], %k: float[H,T,D], %v: float[H,T,D],
                   %width: i32) -> (out) {
  %s = attn.einsum "hqd,htd->hqt" %q, %k
  %m = attn.mask "hqt" %s where (t <= q and q - t < %width)
  %p = attn.softmax "hqt" %m over "t"
  %o = attn.einsum "hqt,htd->hqd" %p, %v
  attn.return %o
}
