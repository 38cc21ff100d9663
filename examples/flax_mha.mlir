// Flax's multi-head attention: xq attends to xkv under a boolean mask.
attn.import "heads"

attn.graph @flax_mha(
    %xq: float[...,Q,MQ], %xkv: float[...,T,M], %mask: i1[...|1,H|1,Q|1,T],
    %wq: float[MQ,H,D], %bq: float[H,D], %wk: float[M,H,D], %bk: float[H,D],
    %wv: float[M,H,E], %bv: float[H,E], %wo: float[H,E,N], %bo: float[N])
    -> (out) {
  %q = attn.call @project(%xq, %wq, %bq)
  %k = attn.call @project(%xkv, %wk, %bk)
  %v = attn.call @project(%xkv, %wv, %bv)
  %s = attn.einsum "...qhd,...thd->...hqt" %q, %k
  %z = attn.map "...hqt" (%s / sqrt(D))
  %m = attn.mask "...hqt" %z where (%mask) fill -1e30
  %p = attn.softmax "...hqt" %m over "t"
  %heads = attn.einsum "...hqt,...the->...qhe" %p, %v
  %out = attn.call @combine(%heads, %wo, %bo)
  attn.return %out
}
