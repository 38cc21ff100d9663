// A language model's last layer and the cross-entropy of each of N tokens. The
// V words of the vocabulary play the part of keys.
attn.graph @linear_ce(%x: float[N,D], %w: float[V,D], %labels: i64[N]) -> (out) {
  %logits = attn.einsum "nd,vd->nv" %x, %w
  %p, %lse = attn.softmax "nv" %logits over "v"
  %loss = attn.map "n" (%lse - %logits[n, %labels[n]])
  attn.return %loss
}
