// CLIP's contrastive loss over N pairs: the mean cross-entropy of picking each
// x's own y, and each y's own x.
attn.graph @infonce(%x: float[N,D], %y: float[N,D], %scale: float) -> (out) {
  %similarity = attn.einsum "id,jd->ij" %x, %y
  %logits = attn.map "ij" (%scale * %similarity)
  %row_p, %row_lse = attn.softmax "ij" %logits over "j"
  %column_p, %column_lse = attn.softmax "ij" %logits over "i"
  %losses = attn.map "n" ((%row_lse + %column_lse) / 2 - %logits[n, n])
  %total = attn.reduce sum "n" %losses over "n"
  %mean = attn.map "" (%total / N)
  attn.return %mean
}
