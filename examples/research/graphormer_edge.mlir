// Graphormer's edge encoding. `path` has the kinds of the edges on a shortest
// path between two nodes, and `length` says how many of the four there are.
// Their bias is the mean of a learned number for each hop and kind of edge.
attn.graph @graphormer_edge(
    %q: float[B,H,T,D], %k: float[B,H,T,D], %v: float[B,H,T,E],
    %table: float[H,4,N], %path: i32[B,T,T,4], %length: i32[B,T,T]) -> (out) {
  %by_path = attn.map "bhqt"
      ((if %length[b, q, t] > 0 then %table[h, 0, %path[b, q, t, 0]] else 0.0) +
       (if %length[b, q, t] > 1 then %table[h, 1, %path[b, q, t, 1]] else 0.0) +
       (if %length[b, q, t] > 2 then %table[h, 2, %path[b, q, t, 2]] else 0.0) +
       (if %length[b, q, t] > 3 then %table[h, 3, %path[b, q, t, 3]] else 0.0))
  %s = attn.einsum "bhqd,bhtd->bhqt" %q, %k
  %z = attn.map "bhqt" (%s / sqrt(D) + %by_path / max(%length[b, q, t], 1))
  %p = attn.softmax "bhqt" %z over "t"
  %o = attn.einsum "bhqt,bhte->bhqe" %p, %v
  attn.return %o
}
