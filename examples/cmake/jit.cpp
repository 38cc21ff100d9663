#include "check.h"

#include <attn/dsl.h>

using namespace attn::dsl;

/// The same graph as window.mlir.
static Graph window() {
  Graph g("window");
  auto shape = sizes({"H", "T", "D"});
  auto q = g.input("q", shape), k = g.input("k", shape);
  auto v = g.input("v", shape), width = g.input("width", attn::DType::I32);
  auto s = einsum("hqd,htd->hqt", q, k) / sqrt(q.size(-1));
  auto m = mask(s, [&](Index i, Index j) { return j <= i && i - j < width; });
  g.result("out", einsum("hqt,htd->hqd", softmax(m), v));
  return g;
}

int main() {
  std::cout << window().text();
  attn::Kernel kernel = window().compile();
  attn::Tensor q = makeUp(1), k = makeUp(2), v = makeUp(3);
  return check(q, k, v, 30, kernel(q, k, v, 30)["out"]);
}
