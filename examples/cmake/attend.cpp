// Prints the spec of one step of decoding, which the build then compiles. The
// Q new tokens join the `length` that the caches hold, and attend to them all.

#include <attn/dsl.h>

#include <iostream>

using namespace attn::dsl;

static Value append(const Value &cache, const Value &rows, const Value &at) {
  return update([&](Index h, Index i, Index d) { return cache(h, at + i, d); },
                rows);
}

int main() {
  Graph g("attend");
  auto fresh = sizes({"H", "Q", "D"}), cached = sizes({"H", "T", "D"});
  auto q = g.input("q", fresh), k = g.input("k", fresh);
  auto v = g.input("v", fresh), length = g.input("length", attn::DType::I32);
  auto keys = append(g.input("keys", cached), k, length);
  auto values = append(g.input("values", cached), v, length);

  auto s = einsum("hqd,htd->hqt", q, keys) / sqrt(q.size(-1));
  auto m = mask(s, [&](Index i, Index t) { return t <= length + i; });
  g.result("out", einsum("hqt,htd->hqd", softmax(m), values));
  g.result("new_keys", keys);
  g.result("new_values", values);
  std::cout << g.text(/*origins=*/true);
}
