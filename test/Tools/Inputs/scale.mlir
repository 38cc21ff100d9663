attn.graph @scale(%x: float[B,N], %w: float[N], %by: float, %shift: i32) -> (out) {
  %y = attn.map "bn" (%x * %w[n] * %by + %shift)
  attn.return %y
}
