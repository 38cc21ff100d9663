// A matrix product, as in a layer's projections.
attn.graph @projection(%x: float[T,M], %w: float[M,N]) -> (out) {
  %y = attn.einsum "tm,mn->tn" %x, %w
  attn.return %y
}
