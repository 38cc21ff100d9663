// Normalisation along the last axis.

// Gives each vector a mean of 0 and a variance of 1, then scales and shifts it.
attn.graph @layer_norm(%x: float[...,D], %scale: float[D], %bias: float[D],
                       %epsilon: f32) -> (out) {
  %sum = attn.reduce sum "...d" %x over "d"
  %centred = attn.map "...d" (%x - %sum[...] / D)
  %squares = attn.map "...d" (%centred * %centred)
  %energy = attn.reduce sum "...d" %squares over "d"
  %gain = attn.map "..." (rsqrt(%energy / D + %epsilon))
  %out = attn.map "...d" (%centred * %gain[...] * %scale[d] + %bias[d])
  attn.return %out
}

// Gives each vector a root mean square of 1, then scales it.
attn.graph @rms_norm(%x: float[...,D], %scale: float[D], %epsilon: f32)
    -> (out) {
  %squares = attn.map "...d" (%x * %x)
  %energy = attn.reduce sum "...d" %squares over "d"
  %gain = attn.map "..." (rsqrt(%energy / D + %epsilon))
  %out = attn.map "...d" (%x * %gain[...] * %scale[d])
  attn.return %out
}
