// One step of decoding. The token's key and value go into the caches at
// `index`, in place if the caller passes the same buffers in and out.
attn.import "heads"

attn.graph @flax_decode(
    %x: float[...,1,M], %cache_k: float[...,T,H,D], %cache_v: float[...,T,H,E],
    %index: i32,
    %wq: float[M,H,D], %bq: float[H,D], %wk: float[M,H,D], %bk: float[H,D],
    %wv: float[M,H,E], %bv: float[H,E], %wo: float[H,E,N], %bo: float[N])
    -> (out, new_cache_k, new_cache_v, new_index: i32) {
  %q = attn.call @project(%x, %wq, %bq)
  %k = attn.call @project(%x, %wk, %bk)
  %v = attn.call @project(%x, %wv, %bv)
  %keys = attn.update "...shd" %cache_k[..., %index + s, h, d] = %k
  %values = attn.update "...she" %cache_v[..., %index + s, h, e] = %v
  %s = attn.einsum "...qhd,...thd->...hqt" %q, %keys
  %z = attn.map "...hqt" (%s / sqrt(D))
  %m = attn.mask "...hqt" %z where (t <= %index)
  %p = attn.softmax "...hqt" %m over "t"
  %heads = attn.einsum "...hqt,...the->...qhe" %p, %values
  %out = attn.call @combine(%heads, %wo, %bo)
  %next = attn.map "" (%index + 1)
  attn.return %out, %keys, %values, %next
}
