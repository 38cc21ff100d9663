#include "API/Window.h"

#include <ctime>

namespace attn::test {
namespace {

struct Stop {};

/// Compiles the call, and runs it until its first poll after that. Gives the
/// processor's seconds that this took.
double runUntilPolled(const Kernel &kernel, Arguments inputs,
                      Arguments results = {}) {
  kernel.workspaceBytes(inputs, results);
  std::clock_t start = std::clock();
  EXPECT_THROW(kernel(inputs, results, {.poll = [] { throw Stop(); }}), Stop);
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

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
  EXPECT_LT(runUntilPolled(pair.backward, arguments), 1);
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
attn.graph @f(%keys: float[T,D], %values: float[T,D], %x: float[T,M], %w: float[M,D])
    -> (out, new_keys, new_values) {
  %y = attn.einsum "tm,md->td" %x, %w
  %k = attn.update "td" %keys[t, d] = %y
  %z = attn.einsum "tm,md->td" %x, %w
  %twice = attn.map "td" (2 * %z)
  %v = attn.update "td" %values[t, d] = %twice
  %s = attn.einsum "qd,td->qt" %k, %k
  %p = attn.softmax "qt" %s over "t"
  %o = attn.einsum "qt,td->qd" %p, %v
  attn.return %o, %k, %v
})",
                          {.threads = 1});
  constexpr int64_t tokens = 200'000, width = 8, depth = 2048;
  std::vector<float> ones(depth, 1), keys(tokens * width), values = keys;
  Tensor k(keys.data(), {tokens, width}), v(values.data(), {tokens, width}),
      x(ones.data(), {tokens, depth}, {0, 1}),
      w(ones.data(), {depth, width}, {0, 1});
  EXPECT_LT(runUntilPolled(kernel, {k, v, x, w},
                           {{"new_keys", k}, {"new_values", v}}),
            5);
  EXPECT_THAT(keys[0], testing::AnyOf(0, depth));
  EXPECT_EQ(std::ranges::count(keys, keys[0]), keys.size());
  EXPECT_EQ(std::ranges::count(values, 2 * keys[0]), values.size());
}

} // namespace
} // namespace attn::test
