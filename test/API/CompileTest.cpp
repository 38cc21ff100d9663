#include "API/Window.h"

namespace attn::test {
namespace {

TEST(Compile, ReportsABadSpecAtItsLine) {
  std::string text(windowSpec);
  text.replace(text.find("softmax"), 7, "sofmax");
  EXPECT_ERROR(compile(text, {}, "typo.mlir"), "typo.mlir:6:");
  EXPECT_ERROR(compileFile("absent.mlir"), "cannot read absent.mlir");
  EXPECT_ERROR(compile(windowSpec, {.threads = -1}), "number of threads");
}

TEST(Compile, RefusesAnUnknownProcessor) {
  EXPECT_ERROR(Window(1, 4, 8).runOn(compile(windowSpec, {.cpu = "abacus"})),
               "abacus");
}

TEST(Compile, OnceForAllLengthsAndBatchSizes) {
  Kernel kernel = compile(windowSpec);
  EXPECT_EQ(kernel.statistics().compilations, 0);
  auto compilationsAfter = [&](int64_t first, int64_t last, int64_t features) {
    for (int64_t tokens = first; tokens <= last; ++tokens) {
      Window in(1 + tokens % 3, tokens, features);
      in.expectAnswer(in.runOn(Kernel(kernel)));
    }
    return kernel.statistics().compilations;
  };
  EXPECT_EQ(compilationsAfter(9, 100, 8), 1);
  // Too few queries to fill a vector get code of their own.
  EXPECT_EQ(compilationsAfter(2, 8, 8), 2);
  EXPECT_EQ(compilationsAfter(1, 20, 8), 3);
  EXPECT_EQ(compilationsAfter(20, 20, 16), 4);
  EXPECT_THAT(kernel.warnings(), testing::IsEmpty());
}

TEST(Compile, OnceForAllLengthsOnAGPU) {
  Kernel kernel = compile(windowSpec, {.target = Target::CUDASim});
  for (int64_t tokens = 60; tokens < 70; ++tokens) {
    Window in(1 + tokens % 2, tokens, 8);
    in.expectAnswer(in.runOn(kernel));
  }
  EXPECT_EQ(kernel.statistics().compilations, 1);
}

TEST(Compile, ANewKernelDoesNotRunTheCodeOfADeadOne) {
  std::vector<float> ones(3, 1);
  for (int factor : {2, 3}) {
    Kernel scale = compile("attn.graph @scale(%x: float[N]) -> (out) {"
                           "  %y = attn.map \"n\" (%x * " +
                           std::to_string(factor) + ".0) attn.return %y }");
    EXPECT_THAT(toVector(scale(Tensor(ones.data(), {3}))[0]),
                testing::Each(factor));
  }
}

TEST(Compile, ExplainsACall) {
  Window in(2, 100, 8);
  EXPECT_THAT(compile(windowSpec).explain({in.q, in.k, in.v, in.width}),
              testing::HasSubstr("workspace"));
}

} // namespace
} // namespace attn::test
