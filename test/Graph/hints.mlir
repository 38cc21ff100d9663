// RUN: attn-opt %s --split-input-file --verify-diagnostics

// Habits from other languages get told what to write instead.

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{an expression with '<=' needs parentheses around it}}
  %y = attn.mask "bt" %x where t <= b
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{a number starts with a digit, as in '0.5'}}
  %y = attn.map "bt" (%x * .5)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'//' is written 'div'}}
  %y = attn.mask "bt" %x where (t // 2 == b)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'//' is written 'div'}}
  %y = attn.map "bt" (%x[b, t // 2])
  attn.return %y
}

// -----

// expected-error @below {{'floordiv(a, b)' in a size}}
attn.graph @f(%x: float[T]) -> (out: float[T // 2]) {
  attn.return %x
}

// -----

attn.graph @comment_in_brackets(%x: float[B,T]) -> (out) {
  %y = attn.map "bt" (%x // a) the input's part;
                      + 1.5)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'~' is written 'not'}}
  %y = attn.mask "bt" %x where (~(t > b))
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{''' is written '"'}}
  %y = attn.softmax "bt" %x over 't'
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{';' is written as a new line}}
  %y = attn.map "bt" (%x);
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'log2' is written 'log(x) / log(2)'}}
  %y = attn.map "bt" (log2(%x))
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'exp2' is written 'pow(2, x)'}}
  %y = attn.map "bt" (exp2(%x))
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'where' is written 'if c then a else b'}}
  %y = attn.map "bt" (where(t < b, %x, 0))
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'maximum' is written 'max(a, b)'}}
  %y = attn.map "bt" (maximum(%x, 0))
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'minimum' is written 'min(a, b)'}}
  %y = attn.map "bt" (minimum(%x, 0))
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'clamp' is written 'min(max(x, low), high)'}}
  %y = attn.map "bt" (clamp(%x, 0, 1))
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'clip' is written 'min(max(x, low), high)'}}
  %y = attn.map "bt" (clip(%x, 0, 1))
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'silu' is written 'x * sigmoid(x)'}}
  %y = attn.map "bt" (silu(%x))
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'True' is written 'true'}}
  %y = attn.map "bt" (%x * True)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'False' is written 'false'}}
  %y = attn.map "bt" (%x * False)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'a if c else b' is written 'if c then a else b'}}
  %y = attn.map "bt" (%x if t < b else 0)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'attn.matmul' is written 'attn.einsum}}
  %y = attn.matmul %x, %x
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'attn.transpose' is written 'attn.rearrange}}
  %y = attn.transpose %x
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'attn.reshape' is written 'attn.rearrange}}
  %y = attn.reshape %x
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'mean' is written as a 'sum', divided by the size}}
  %y = attn.reduce mean "bt" %x over "t"
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'min' is written as the negated 'max'}}
  %y = attn.reduce min "bt" %x over "t"
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{'return' is written 'attn.return'}}
  return %x
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{put 'attn.import "masks"' at the top}}
  %y = attn.call @causal(%x)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{expected the name of a value, such as %x}}
  %y = attn.einsum "bt->b", %x
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{expected the name of a graph, such as @f}}
  %y = attn.call g(%x)
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{expected letters of axes in quotes, such as "t"}}
  %y = attn.softmax "bt" %x over t
  attn.return %y
}

// -----

attn.graph @f(%x: float[B,T]) -> (out) {
  // expected-error @below {{expected a name and its size}}
  %y = attn.rearrange "b(sl)->bsl" %x sizes ("l" = 2)
  attn.return %y
}

// -----

// expected-error @below {{expected a name in quotes}}
attn.import norm
