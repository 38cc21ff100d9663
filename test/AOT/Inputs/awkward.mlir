// Names that C cannot take as they are, and sizes that need every kind of term.
attn.graph @"*/ awkward"(%int: float[...,2*N + 1], %a-b: i32, %a_b: f32, %resources: bool)
    -> (new, NULL: i32) {
  %tail = attn.slice "...n" %int along "n" from ceildiv(N, 2) to 3*N/2
  %picked = attn.map "...n" (if %resources then %tail[..., n + %a-b] * %a_b else %tail)
  %count = attn.map "" (N)
  attn.return %picked, %count
}
