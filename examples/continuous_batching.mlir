// One step of continuous batching. The N new tokens of all sequences are packed
// together; token n is at position[n] of sequence[n]. Their keys and values go
// into a paged cache, in place, and each then attends to its sequence so far.
attn.graph @continuous_batching(
    %q: float[N,H,D], %k: float[N,G,D], %v: float[N,G,E],
    %sequence: i32[N], %position: i32[N], %pages: i32[B,M],
    %cache_k: float[P,G,S,D], %cache_v: float[P,G,S,E])
    -> (out, new_cache_k, new_cache_v) {
  %page = attn.map "n" (%pages[%sequence[n], %position[n] div S])
  %pool_k = attn.update "ngd" %cache_k[%page[n], g, %position[n] mod S, d] = %k
  %pool_v = attn.update "nge" %cache_v[%page[n], g, %position[n] mod S, e] = %v

  %keys = attn.map "ngmsd" (%pool_k[%pages[%sequence[n], m], g, s, d])
  %values = attn.map "ngmse" (%pool_v[%pages[%sequence[n], m], g, s, e])
  %s = attn.einsum "n(gr)d,ngmsd->n(gr)(ms)" %q, %keys
  %z = attn.map "nht" (%s / sqrt(D))
  %m = attn.mask "nht" %z where (t <= %position[n])
  %p = attn.softmax "nht" %m over "t"
  %o = attn.einsum "n(gr)(ms),ngmse->n(gr)e" %p, %values
  attn.return %o, %pool_k, %pool_v
}
