// Regrouped sums agree with the interpreter, which runs them as written.
// RUN: attn-run %s --random H=4,G=2,Q=7,T=9,D=5,E=3 --check
// RUN: attn-run %s --random H=4,G=2,Q=7,T=0,D=5,E=3 --check

attn.graph @regrouped(%q: float[H,Q,D], %k: float[G,T,D], %v: float[G,T,E])
    -> (merged, chained, total, hidden, zeros) {
  %s = attn.einsum "(gr)qd,gtd->(gr)qt" %q, %k
  %z = attn.map "hqt" (-%s / T)
  %merged = attn.einsum "(gr)qt,gte->(gr)qe" %z, %v

  %a = attn.einsum "(gr)qd,gtd->(gr)qt" %q, %k
  %b = attn.einsum "gtd,gud->gtu" %k, %k
  %c = attn.einsum "(gr)qt,gtu->grqu" %a, %b
  %chained = attn.einsum "grqu,gue->grqe" %c, %v

  %w = attn.einsum "(gr)qd,gtd->(gr)qt" %q, %k
  %total = attn.einsum "hqt->hq" %w

  // No row sees the first key, whose value is NaN.
  %m = attn.mask "gtd" %k where (t > 0 and d <= t)
  %spoilt = attn.map "gte" (if t > 0 then %v else sqrt(-1))
  %hidden = attn.einsum "gtd,gte->ge" %m, %spoilt

  // These are zeros, not excluded elements, so adding 1 gives 1.
  %some = attn.mask "hqd" %q where (q > 2)
  %scaled = attn.einsum "hqd,gte->hqd" %some, %v
  %zeros = attn.map "hqd" (%scaled + 1)
  attn.return %merged, %chained, %total, %hidden, %zeros
}
