// Causal attention over a paged cache. k and v are pools of P pages of S keys,
// and sequence b has length[b] keys in the pages that pages[b] lists.
attn.graph @paged(%q: float[B,H,Q,D], %k: float[P,G,S,D], %v: float[P,G,S,E],
                  %pages: i32[B,N], %length: i32[B]) -> (out) {
  %keys = attn.map "bgnsd" (%k[%pages[b, n], g, s, d])
  %values = attn.map "bgnse" (%v[%pages[b, n], g, s, e])
  // Looking a length up refuses one that the page table has no room for.
  %lengths = attn.map "t" (t) sizes (t = N*S + 1)
  %end = attn.map "b" (%lengths[%length[b]])
  %s = attn.einsum "b(gr)qd,bgnsd->b(gr)q(ns)" %q, %keys
  %z = attn.map "bhqt" (%s / sqrt(D))
  %m = attn.mask "bhqt" %z where (t <= q + %end[b] - Q)
  %p = attn.softmax "bhqt" %m over "t"
  %o = attn.einsum "b(gr)q(ns),bgnse->b(gr)qe" %p, %values
  attn.return %o
}
