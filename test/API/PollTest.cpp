#include "API/Window.h"

#include <ctime>

namespace attn::test {
namespace {

struct Stop {};

TEST(Poll, StopsInsideTheLongTasksOfAGradient) {
  // Each of its few tasks would take many seconds.
  constexpr int64_t tokens = 400'000;
  Window in(1, 100, 8);
  Tensor x(in.q.data<float>(), {1, tokens, 8}, {0, 0, 1});
  TrainingPair pair = compile(windowSpec, {.threads = 2}).trainingPair();
  std::vector<Argument> arguments{
      {"q", x}, {"k", x}, {"v", x}, {"width", tokens}, {"d_out", x}};
  Results saved = pair.forward(x, x, x, 1);
  for (const auto &[name, tensor] : saved)
    if (name != "out")
      arguments.emplace_back(name, tensor);
  pair.backward.workspaceBytes(arguments); // This compiles it.
  std::clock_t start = std::clock();
  EXPECT_THROW(pair.backward(arguments, {}, {.poll = [] { throw Stop(); }}),
               Stop);
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC);
}

TEST(Poll, MayCallAKernel) {
  Kernel kernel = compile(windowSpec, {.threads = 1});
  Window small(2, 60, 8);
  int polls = 0;
  auto poll = [&] {
    ++polls;
    small.expectAnswer(small.runOn(kernel));
  };
  // The first poll follows the compilation, and later ones need a long call.
  int tokens = 2000;
  while (polls < 2) {
    Window in(1, tokens *= 2, 8);
    in.width = tokens;
    Tensor out = kernel({in.q, in.k, in.v, in.width}, {}, {.poll = poll})[0];
    EXPECT_EQ(toVector(out), toVector(in.runOn(kernel)));
  }
}

TEST(Poll, LeavesUpdatesInPlaceWhole) {
  // The updates outlast the time between polls, and the rest takes far longer.
  Kernel kernel = compile(R"(
attn.graph @f(%keys: float[T,D], %values: float[T,D], %x: float[T,D])
    -> (out, new_keys, new_values) {
  %y = attn.map "td" (sin(sin(sin(sin(%x)))))
  %k = attn.update "td" %keys[t, d] = %y
  %z = attn.map "td" (cos(cos(cos(cos(%x)))))
  %v = attn.update "td" %values[t, d] = %z
  %s = attn.einsum "qd,td->qt" %k, %k
  %p = attn.softmax "qt" %s over "t"
  %o = attn.einsum "qt,td->qd" %p, %v
  attn.return %o, %k, %v
})",
                          {.threads = 1});
  constexpr int64_t tokens = 200'000, width = 32;
  std::vector<float> ones(tokens * width, 1), keys(ones.size()), values = keys;
  Tensor k(keys.data(), {tokens, width}), v(values.data(), {tokens, width}),
      x(ones.data(), {tokens, width});
  auto poll = [&] {
    size_t unwritten =
        std::ranges::count(keys, 0) + std::ranges::count(values, 0);
    EXPECT_THAT(unwritten, testing::AnyOf(0, 2 * ones.size()));
    if (unwritten == 0)
      throw Stop();
  };
  EXPECT_THROW(
      kernel({k, v, x}, {{"new_keys", k}, {"new_values", v}}, {.poll = poll}),
      Stop);
}

} // namespace
} // namespace attn::test
