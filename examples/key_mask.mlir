// The mask zeroes values. Their keys still take their share of the softmax.
attn.import "heads"

attn.graph @key_mask(
    %xq: float[...,Q,MQ], %xkv: float[...,T,M], %mask_k: i1[...,T],
    %wq: float[MQ,H,D], %bq: float[H,D], %wk: float[M,H,D], %bk: float[H,D],
    %wv: float[M,H,E], %bv: float[H,E], %wo: float[H,E,N], %bo: float[N])
    -> (out) {
  %q = attn.call @project(%xq, %wq, %bq)
  %k = attn.call @project(%xkv, %wk, %bk)
  %v = attn.call @project(%xkv, %wv, %bv)
  %kept = attn.map "...the" (%v * %mask_k[..., t])
  %s = attn.einsum "...qhd,...thd->...hqt" %q, %k
  %z = attn.map "...hqt" (%s / sqrt(D))
  %p = attn.softmax "...hqt" %z over "t"
  %heads = attn.einsum "...hqt,...the->...qhe" %p, %kept
  %out = attn.call @combine(%heads, %wo, %bo)
  attn.return %out
}
