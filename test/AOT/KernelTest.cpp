#include "API/Window.h"
#include "awkward.h"
#include "scale_f64.h"
#include "trained.h"
#include "wide_gpu.h"
#include "window.h"
#include "window_gpu.h"

extern "C" int callWindowFromC(const int64_t *shape, float *q, float *k,
                               float *v, int width, float *out);

namespace attn::test {
namespace {

TEST(AheadOfTime, ServesFewRowsAndMany) {
  for (int64_t tokens : {0, 1, 5, 131}) {
    Window in(2, tokens, 8);
    in.expectAnswer(window(in.q, in.k, in.v, in.width));
  }
  EXPECT_EQ(load(window_attn_code).statistics().compilations, 0);
}

TEST(AheadOfTime, IsCalledFromC) {
  Window in(2, 100, 8);
  Tensor out = makeRandom(in.q.shape());
  ASSERT_EQ(callWindowFromC(in.q.shape().data(), in.q.data<float>(),
                            in.k.data<float>(), in.v.data<float>(), in.width,
                            out.data<float>()),
            ATTN_OK);
  in.expectAnswer(out);
}

TEST(AheadOfTime, TakesAndGivesF64) {
  double x = 1.0 / 3;
  Tensor out = scale_f64(Tensor(&x, {1}), 0.7);
  EXPECT_DOUBLE_EQ(*out.data<double>(), x * 0.7 + 0.1);
}

#ifdef __x86_64__
class Level : public testing::TestWithParam<const char *> {};
INSTANTIATE_TEST_SUITE_P(, Level,
                         testing::Values("x86-64", "x86-64-v3", "x86-64-v4"));

TEST_P(Level, GivesTheBitsOfTheJIT) {
  Options options{.cpu = GetParam()};
  Kernel stored = load(window_attn_code, options);
  for (int64_t tokens : {1, 5, 131}) {
    Window in(2, tokens, 8);
    std::vector<float> expected;
    try {
      expected = toVector(in.runOn(compile(windowSpec, options)));
    } catch (const Error &error) {
      EXPECT_ERROR(in.runOn(stored), "cannot run on this processor");
      GTEST_SKIP() << error.what();
    }
    EXPECT_EQ(toVector(in.runOn(stored)), expected);
  }
}
#endif

std::string getError(const Kernel &kernel, Arguments inputs,
                     Arguments results = {}) {
  try {
    kernel(inputs, results);
  } catch (const Error &error) {
    return error.what();
  }
  ADD_FAILURE() << "the call was accepted";
  return "";
}

TEST(AheadOfTime, RefusesWhatTheJITRefuses) {
  auto expectSame = [](const std::string &spec, attn_code &code) {
    return [jit = compileFile(spec),
            &aot = load(code)](Arguments inputs, Arguments results = {}) {
      EXPECT_EQ(getError(aot, inputs, results), getError(jit, inputs, results));
    };
  };
  auto forWindow = expectSame(INPUTS "/window.mlir", window_attn_code);
  Tensor x = makeRandom({2, 9, 8}), shorter = makeRandom({2, 7, 8});
  forWindow({x, x, shorter, 3});
  forWindow({x, x, x});
  forWindow({x, x, x, 0.5F});
  forWindow({x, x, makeRandom({9, 8}), 3});
  forWindow({{"key", x}});
  forWindow({x, x, x, 3}, {x});
  forWindow({x, x, x, 3}, {shorter});

  auto forAwkward = expectSame(INPUTS "/awkward.mlir", awkward_attn_code);
  forAwkward({makeRandom({1, 2, 8}), 0, 1.0F, true});
  forAwkward({makeRandom({1, 2, 7}), 0, 1.0F, true});
  forAwkward({makeRandom({1, 2, 9}), /*out of range:*/ 1, 1.0F, true});
}

TEST(AheadOfTime, SaysWhatItWasCompiledFor) {
  const Kernel &kernel = load(window_attn_code);
  Tensor x = makeRandom({2, 8, 8}), wide = makeRandom({2, 8, 16});
  Tensor half(x.data(), DType::F16, x.shape());
  Tensor transposed(x.data<float>(), x.shape(), {64, 1, 8});
  EXPECT_EQ(getError(kernel, {wide, wide, wide, 3}),
            "D is 16, but window was compiled for 8; see attn-compile --sizes");
  EXPECT_ERROR(kernel(x, half, x, 3),
               "k is f16, but window was compiled for f32");
  EXPECT_ERROR(kernel(x, x, transposed, 3), "the last axis of v");
  EXPECT_ERROR(awkward(makeRandom({9}), 0, 1, true), "the rank of '...' is 0");
  EXPECT_ERROR(kernel.explain({x, x, x, 3}), "compiled ahead of time");
  EXPECT_ERROR(load(window_attn_code, {.target = Target::CUDA}), "for the CPU");

  Window in(2, 8, 8);
  in.k = transposed;
  in.expectAnswer(in.runOn(kernel));
}

TEST(AheadOfTime, RenamesWhatCCannotSay) {
  std::vector<float> values{0, 1, 2, 3, 4};
  awkward_results results =
      awkward(Tensor(values.data(), {1, 1, 5}), 0, 10, true);
  EXPECT_THAT(toVector(results.new_), testing::ElementsAre(10, 20));
  EXPECT_EQ(*results.NULL_.data<int32_t>(), 2);
}

TEST(AheadOfTime, GivesGradients) {
  Kernel reference = compile(windowSpec, {.target = Target::Reference})
                         .gradient({.wrt = {"q", "v"}});
  for (int64_t tokens : {1, 70}) {
    Window in(2, tokens, 8);
    Tensor seed = makeRandom(in.q.shape());
    Results expected = reference(in.q, in.k, in.v, in.width, seed);
    trained_grad_results got = trained_grad(in.q, in.k, in.v, in.width, seed);
    in.expectAnswer(got.out);
    for (const auto &[name, tensor] :
         {std::pair("d_q", got.d_q), {"d_v", got.d_v}})
      expectClose(toVector(tensor), toVector(expected[name]), 1e-4F);
  }
}

TEST(AheadOfTime, RunsOnTheSimulatedGPU) {
  Kernel kernel = load(window_gpu_attn_code, {.target = Target::CUDASim});
  for (int64_t tokens : {1, 5, 70}) {
    Window in(2, tokens, 8);
    in.expectAnswer(in.runOn(kernel));
    Tensor padded = makeRandom({2, tokens, 9});
    in.k = Tensor(padded.data<float>(), in.q.shape(), padded.strides());
    in.expectAnswer(in.runOn(kernel));
  }
}

TEST(AheadOfTime, FitsTheSharedMemoryOfLaterGPUs) {
  Window in(1, 70, 128);
  for (const char *gpu : {"sm_86", "sm_120", "sm_90a"})
    in.expectAnswer(in.runOn(
        load(wide_gpu_attn_code, {.target = Target::CUDASim, .gpu = gpu})));
  EXPECT_ERROR(
      load(wide_gpu_attn_code, {.target = Target::CUDASim, .gpu = "sm_75"}),
      "was compiled for sm_80");
}

} // namespace
} // namespace attn::test
