// RUN: attn-opt %s --verify-roundtrip | sed 's/^  //' > %t
// RUN: grep '^ *[%%a}]' %s > %t.expected
// RUN: grep -v '^module\|^$' %t | sed '$d' | diff %t.expected -

// Each line of this file is printed back as it is written.

attn.import "norm"

attn.graph @signature(%a: float[...|1,H|1,X*Y + 1], %b: bf16[H,2*X,Y/2], %c: f16[Q + T - 1,Q], %d: i1[4], %e: i8, %f: u8, %g: i32[ceildiv(T, 64)], %h: i64) -> (out, narrow: i8) attributes {note = "kept"} {
  %sum = attn.map "" (%e + %f) {note = "kept"}
  attn.return %a, %sum
}

attn.graph @ops(%q: float[B,H,Q,D], %k: float[B,G,T,D], %sink: f32[B,H,Q], %cache: float[B,G,N,D], %gain: f32[D], %n: i32, %rate: f32) -> (out, lse: f32, new_cache) {
  %s = attn.einsum "b(gr)qd,bgtd->b(gr)qt" %q, %k
  %wide = attn.einsum "d->dn" %gain sizes (n = T)
  %split = attn.rearrange "bhq(sl)->sbhq()l" %s sizes (l = 64)
  %grid = attn.map "ij" (i * j) sizes (i = Q, j = min(T, 8))
  %excluded = attn.mask "bhqt" %s where (t <= q)
  %filled = attn.mask "bhqt" %s where (t <= q) fill -1e+30
  %computed = attn.mask "bhqt" %s where (t <= q) fill (%sink[b, h, q])
  %p, %w, %lse = attn.softmax "bhqt" %excluded over "t", "bhq" %sink
  %all = attn.softmax "bhqt" %s over "qt"
  %top = attn.reduce max "bhqt" %s over "ht"
  %running = attn.scan sum "bhqt" %s over "t"
  %later = attn.scan max "bhqt" %s over "t" reverse exclusive
  %tail = attn.slice "bhqt" %s along "t" from 1 to T
  %zeros = attn.pad "bhqt" %s along "t" before 1 after Q
  %ones = attn.pad "bhqt" %s along "t" before 1 after 0 fill 1.0
  %holes = attn.pad "bhqt" %s along "t" before 0 after 2 excluded
  %joined = attn.concat "bhqt" %s, %tail, %holes along "t"
  %dropped = attn.dropout "bhqt" %p rate (%rate) seed (%n + 1) shared "bh"
  %new = attn.update "bgtd" %cache[b, g, %n + t, d] = %k where (t < 4)
  %normed = attn.call @rms_norm(%q, %gain, %rate)
  attn.return %dropped, %lse, %new
}

attn.graph @expressions(%x: float[T], %m: i1[T], %i: i32[T], %s: f32) -> (out) {
  %sums = attn.map "t" (%x - (%s - 1.0) - -%x * (%s + 2.5) / T)
  %integers = attn.map "t" (-%i div 4 + t mod (%i * -2))
  %bits = attn.map "t" (bitxor(bitand(shl(%i, 1), shr(t, 2)), bitor(t, 1)))
  %logic = attn.map "t" (not %m and (t == 1 or t <> 2) or %x < 0.0 and t >= 3)
  %choice = attn.map "t" (1.0 + (if %m then %x else if t > 2 then -inf else 0.0))
  %functions = attn.map "t" (pow(exp(%x), log1p(erf(sigmoid(round(%s))))))
  %either = attn.map "t" (max(abs(%x), min(abs(%i), 1)))
  %promoted = attn.map "t" (%x * %m + (t + %m) + f32(t) * f32(t))
  %narrow = attn.map "t" (bf16(%x) + f16(%x) + i64(%x))
  %wide = attn.map "t" (f32(f64(t) * 0.1 + f64(f32(%x * 0.1)) + f64(%x)))
  %gather = attn.map "t" (%x[%i[T - 1 - t]] + %m + size(ceillog2(T)))
  attn.return %x
}
