// Rotary position embedding. A vector of size 2*N is N pairs, and at position p
// pair n turns by the angle p / base^(n/N). The angles are f64: in f32 they are
// off by hundredths of a radian at a million tokens.

// Turns the pairs (x[n], x[N + n]) by the given cosines and sines.
attn.graph @rotate(%x: float[B,H,T,2*N], %cos: float[B|1,T,N],
                   %sin: float[B|1,T,N]) -> (out) {
  %halves = attn.rearrange "bht(cn)->bhtcn" %x sizes (c = 2)
  %turned = attn.map "bhtcn" (
      %halves * %cos[b, t, n] +
      (2 * c - 1) * %halves[b, h, t, 1 - c, n] * %sin[b, t, n])
  %out = attn.rearrange "bhtcn->bht(cn)" %turned
  attn.return %out
}

// Token t is at position offset + t.
attn.graph @rotary(%x: float[...,T,2*N], %offset: i64, %base: f32) -> (out) {
  %cos = attn.map "tn" (cos(f64(%offset + t) / pow(%base, n / N)))
      sizes (t = T, n = N)
  %sin = attn.map "tn" (sin(f64(%offset + t) / pow(%base, n / N)))
      sizes (t = T, n = N)
  %halves = attn.rearrange "...t(cn)->...tcn" %x sizes (c = 2)
  %turned = attn.map "...tcn" (
      %halves * %cos[t, n] +
      (2 * c - 1) * %halves[..., t, 1 - c, n] * %sin[t, n])
  %out = attn.rearrange "...tcn->...t(cn)" %turned
  attn.return %out
}

// Token t of sequence b is at positions[b, t].
attn.graph @rotary_at(%x: float[B,H,T,2*N], %positions: i64[B|1,T], %base: f32)
    -> (out) {
  %cos = attn.map "btn" (cos(f64(%positions[b, t]) / pow(%base, n / N)))
      sizes (n = N)
  %sin = attn.map "btn" (sin(f64(%positions[b, t]) / pow(%base, n / N)))
      sizes (n = N)
  %out = attn.call @rotate(%x, %cos, %sin)
  attn.return %out
}
