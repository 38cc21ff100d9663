// Every sequence starts with the same P keys, which the whole batch reads once,
// and goes on causally with T of its own.
attn.graph @shared_prefix(
    %q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E],
    %prefix_k: float[G,P,D], %prefix_v: float[G,P,E]) -> (out) {
  %scaled = attn.map "bhqd" (%q / sqrt(D))
  %shared = attn.einsum "b(gr)qd,gpd->b(gr)qp" %scaled, %prefix_k
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %scaled, %k
  %own = attn.mask "bhqt" %s where (t <= q + T - Q)
  %shared_p, %own_p = attn.softmax "bhqp" %shared over "p", "bhqt" %own over "t"
  %from_shared = attn.einsum "b(gr)qp,gpe->b(gr)qe" %shared_p, %prefix_v
  %from_own = attn.einsum "b(gr)qt,bgte->b(gr)qe" %own_p, %v
  %o = attn.map "bhqe" (%from_shared + %from_own)
  attn.return %o
}
