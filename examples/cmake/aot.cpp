#include "check.h"
#include "window.h" // attn_add_kernel writes this.

int main() {
  attn::Tensor q = makeUp(1), k = makeUp(2), v = makeUp(3);
  attn::Tensor out = window(q, k, v, 30);
  return check(q, k, v, 30, out);
}
