// Causal linear attention: weights f(q)·f(k), divided by their sum. In chunks
// of 64 tokens, with a scan over the chunks, it takes time linear in T.
attn.graph @feature(%x: float[B,H,T,D]) -> (out) {
  %y = attn.map "bhtd" (if %x > 0 then %x + 1 else exp(%x))
  attn.return %y
}

attn.graph @linear(%q: float[B,H,Q,D], %k: float[B,G,T,D], %v: float[B,G,T,E])
    -> (out) sizes (C = ceildiv(max(Q, T), 64)) {
  // Padding in front lines the last query up with the last key.
  %fq = attn.call @feature(%q)
  %fk = attn.call @feature(%k)
  %qs = attn.pad "bhqd" %fq along "q" before 64*C - Q after 0
  %ks = attn.pad "bgtd" %fk along "t" before 64*C - T after 0
  %vs = attn.pad "bgte" %v along "t" before 64*C - T after 0

  // Earlier chunks, through running sums.
  %kv = attn.einsum "bg(cj)d,bg(cj)e->bgcde" %ks, %vs sizes (c = C)
  %k1 = attn.einsum "bg(cj)d->bgcd" %ks sizes (c = C)
  %state = attn.scan sum "bgcde" %kv over "c" exclusive
  %mass = attn.scan sum "bgcd" %k1 over "c" exclusive
  %far = attn.einsum "b(gr)(ci)d,bgcde->b(gr)(ci)e" %qs, %state
  %far_sum = attn.einsum "b(gr)(ci)d,bgcd->b(gr)(ci)" %qs, %mass

  // The query's own chunk, directly.
  %s = attn.einsum "b(gr)(ci)d,bg(cj)d->b(gr)cij" %qs, %ks sizes (c = C)
  %w = attn.mask "bhcij" %s where (j <= i)
  %near = attn.einsum "b(gr)cij,bg(cj)e->b(gr)(ci)e" %w, %vs
  %near_sum = attn.einsum "bhcij->bh(ci)" %w

  %sum = attn.map "bhq" (%far_sum + %near_sum)
  %all = attn.map "bhqe"
      (if %sum[b, h, q] == 0 then 0 else (%far + %near) / %sum[b, h, q])
  %o = attn.slice "bhqe" %all along "q" from 64*C - Q
  attn.return %o
}
