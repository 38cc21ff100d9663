attn.graph @scale(%x: float[T], %by: f32) -> (out) {
  %out = attn.map "t" (%x * %by + 0.1)
  attn.return %out
}
