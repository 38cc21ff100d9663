// R sets of queries share one set of keys and values.
attn.import "heads"

attn.graph @multi_repeat(
    %xq: float[...,Q,MQ], %xkv: float[...,T,M], %mask: i1[...|1,R|1,H|1,Q|1,T],
    %wq: float[MQ,R,H,D], %bq: float[R,H,D], %wk: float[M,H,D], %bk: float[H,D],
    %wv: float[M,H,E], %bv: float[H,E], %wo: float[H,E,N], %bo: float[N])
    -> (out) {
  %product = attn.einsum "...qm,mrhd->...qrhd" %xq, %wq
  %q = attn.map "...qrhd" (%product + %bq[r, h, d])
  %k = attn.call @project(%xkv, %wk, %bk)
  %v = attn.call @project(%xkv, %wv, %bv)
  %s = attn.einsum "...qrhd,...thd->...rhqt" %q, %k
  %z = attn.map "...rhqt" (%s / sqrt(D))
  %m = attn.mask "...rhqt" %z where (%mask) fill -1e30
  %p = attn.softmax "...rhqt" %m over "t"
  %heads = attn.einsum "...rhqt,...the->...qrhe" %p, %v
  %out = attn.call @combine(%heads, %wo, %bo)
  attn.return %out
}
