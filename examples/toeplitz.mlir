// A class token and an X by Y grid. ReLU features give the weights, and a table
// scales each by the offset between its two patches.
attn.import "heads"

attn.graph @toeplitz(
    %x: float[...,1+X*Y,M], %table: float[H,2*X,2*Y],
    %wq: float[M,H,D], %bq: float[H,D], %wk: float[M,H,D], %bk: float[H,D],
    %wv: float[M,H,E], %bv: float[H,E], %wo: float[H,E,N], %bo: float[N])
    -> (out) {
  %q = attn.call @project(%x, %wq, %bq)
  %k = attn.call @project(%x, %wk, %bk)
  %v = attn.call @project(%x, %wv, %bv)
  %fq = attn.map "...qhd" (relu(%q / sqrt(D)) + 1e-8)
  %fk = attn.map "...thd" (relu(%k) + 1e-8)
  %s = attn.einsum "...qhd,...thd->...hqt" %fq, %fk
  %between = attn.map "hxyuv" (abs(%table[h, x - u + X, y - v + Y]))
      sizes (x = X, y = Y, u = X, v = Y)
  %patches = attn.rearrange "hxyuv->h(xy)(uv)" %between
  %rows = attn.pad "hqt" %patches along "q" before 1 after 0 fill 1.0
  %gain = attn.pad "hqt" %rows along "t" before 1 after 0 fill 1.0
  %w = attn.map "...hqt" (%s * %gain[h, q, t] + 1e-8)
  %sum = attn.reduce sum "...hqt" %w over "t"
  %mixed = attn.einsum "...hqt,...the->...qhe" %w, %v
  %heads = attn.map "...qhe" (%mixed / %sum[..., h, q])
  %out = attn.call @combine(%heads, %wo, %bo)
  attn.return %out
}
