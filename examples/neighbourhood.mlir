// Neighbourhood attention on an X by Y image. A pixel sees the square of side
// 2*radius + 1 around it, which shifts inwards at the image's edges.
attn.graph @neighbourhood(%q: float[B,H,X,Y,D], %k: float[B,H,X,Y,D],
                          %v: float[B,H,X,Y,E], %radius: i32) -> (out) {
  %s = attn.einsum "bhxyd,bhuvd->bhxyuv" %q, %k
  %z = attn.map "bhxyuv" (%s / sqrt(D))
  %m = attn.mask "bhxyuv" %z
      where (abs(u - max(min(x, X - 1 - %radius), %radius)) <= %radius and
             abs(v - max(min(y, Y - 1 - %radius), %radius)) <= %radius)
  %p = attn.softmax "bhxyuv" %m over "uv"
  %o = attn.einsum "bhxyuv,bhuve->bhxye" %p, %v
  attn.return %o
}
