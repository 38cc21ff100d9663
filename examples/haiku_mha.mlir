// Haiku's multi-head attention, which also returns its logits. A masked logit
// is -1e30, so a query that sees no key averages the values.
attn.import "heads"

attn.graph @haiku_mha(
    %query: float[...,Q,MQ], %key: float[...,T,MK], %value: float[...,T,MV],
    %mask: i1[...|1,H|1,Q|1,T],
    %wq: float[MQ,H,D], %bq: float[H,D], %wk: float[MK,H,D], %bk: float[H,D],
    %wv: float[MV,H,E], %bv: float[H,E], %wo: float[H,E,N], %bo: float[N])
    -> (out, logits) {
  %q = attn.call @project(%query, %wq, %bq)
  %k = attn.call @project(%key, %wk, %bk)
  %v = attn.call @project(%value, %wv, %bv)
  %s = attn.einsum "...qhd,...thd->...hqt" %q, %k
  %z = attn.map "...hqt" (%s / sqrt(D))
  %logits = attn.mask "...hqt" %z where (%mask) fill -1e30
  %p = attn.softmax "...hqt" %logits over "t"
  %heads = attn.einsum "...hqt,...the->...qhe" %p, %v
  %out = attn.call @combine(%heads, %wo, %bo)
  attn.return %out, %logits
}
