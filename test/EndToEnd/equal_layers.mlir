// Equal kernels share their code, but not their tensors, sizes or workspace.
// RUN: attn-run %s --random T=37,U=3100,M=8 --check
// RUN: attn-run %s --random T=0,U=5,M=8 --check

attn.graph @layer(%x: float[T,M], %w: float[M,M], %k: float[U,M]) -> (out) {
  %q = attn.einsum "tm,mn->tn" %x, %w {stored}
  %s = attn.einsum "tm,um->tu" %q, %k {virtual}
  %z = attn.map "tu" (%s / M)
  %p = attn.softmax "tu" %z over "u"
  %o = attn.einsum "tu,um->tm" %p, %k
  %out = attn.map "tm" (%x + %o)
  attn.return %out
}

attn.graph @model(%x: float[T,M], %w1: float[M,M], %w2: float[M,M], %w3: float[M,M],
                  %long: float[U,M], %short: float[T,M]) -> (out) attributes {features = ["M"]} {
  %y = attn.call @layer(%x, %w1, %long)
  %z = attn.call @layer(%y, %w2, %long)
  %u = attn.call @layer(%z, %w3, %short)
  %out = attn.call @layer(%u, %w1, %long)
  attn.return %out
}
