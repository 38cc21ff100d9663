#ifndef ATTN_TEST_API_WINDOW_H
#define ATTN_TEST_API_WINDOW_H

#include "Support/Errors.h"

#include <attn/attn.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

namespace attn::test {

constexpr std::string_view windowSpec = R"(
attn.graph @window(%q: float[H,T,D], %k: float[H,T,D], %v: float[H,T,D],
                   %width: i32) -> (out) {
  %s = attn.einsum "hqd,htd->hqt" %q, %k
  %m = attn.mask "hqt" %s where (t <= q and q - t < %width)
  %p = attn.softmax "hqt" %m over "t"
  %o = attn.einsum "hqt,htd->hqd" %p, %v
  attn.return %o
})";

inline Tensor makeRandom(Tensor::Dims shape) {
  thread_local std::mt19937 engine; // NOLINT(bugprone-random-generator-seed)
  Tensor tensor = Tensor::empty(DType::F32, shape);
  std::generate_n(tensor.data<float>(), tensor.elementCount(), [] {
    return std::uniform_real_distribution<float>(-1, 1)(engine);
  });
  return tensor;
}

/// The elements of any f32 view, in row-major order.
inline std::vector<float> toVector(const Tensor &tensor) {
  std::vector<float> values(tensor.elementCount());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    int64_t offset = 0, rest = i;
    for (size_t axis = tensor.rank(); axis-- > 0; rest /= tensor.shape()[axis])
      offset += rest % tensor.shape()[axis] * tensor.strides()[axis];
    std::memcpy(&values[i], static_cast<char *>(tensor.data()) + 4 * offset, 4);
  }
  return values;
}

/// `tolerance` is relative to the largest element expected.
inline void expectClose(const std::vector<float> &got,
                        const std::vector<float> &expected, float tolerance) {
  float scale = 0;
  for (float value : expected)
    scale = std::max(scale, std::abs(value));
  EXPECT_THAT(
      got, testing::Pointwise(testing::FloatNear(tolerance * scale), expected));
}

/// The inputs of `windowSpec`, and its answer by a formula of our own.
struct Window {
  Window(int64_t heads, int64_t tokens, int64_t features)
      : q(makeRandom({heads, tokens, features})), k(makeRandom(q.shape())),
        v(makeRandom(q.shape())) {}

  Tensor runOn(const Kernel &kernel) const { return kernel(q, k, v, width)[0]; }

  std::vector<float> getExpected() const {
    std::vector<float> qs = toVector(q), ks = toVector(k), vs = toVector(v);
    std::vector<float> out(qs.size());
    int64_t tokens = q.shape()[1], size = q.shape()[2];
    for (int64_t row = 0; row < q.shape()[0] * tokens; ++row) {
      std::vector<double> sum(size);
      double total = 0;
      for (int64_t back = 0; back < width && back <= row % tokens; ++back) {
        int64_t key = (row - back) * size;
        double weight = std::exp(std::inner_product(
            &qs[row * size], &qs[row * size] + size, &ks[key], 0.0));
        total += weight;
        for (int64_t d = 0; d < size; ++d)
          sum[d] += weight * vs[key + d];
      }
      for (int64_t d = 0; d < size; ++d)
        out[row * size + d] = static_cast<float>(sum[d] / total);
    }
    return out;
  }

  void expectAnswer(const Tensor &out) const {
    expectClose(toVector(out), getExpected(), 2e-5F);
  }

  Tensor q, k, v;
  int width = 50;
};

/// Tests that hold for the compiler and the interpreter alike.
class OnEachTarget : public testing::TestWithParam<Target> {
protected:
  Kernel kernel = compile(windowSpec, {.target = GetParam()});
};

#define INSTANTIATE_ON_EACH_TARGET(Suite)                                      \
  INSTANTIATE_TEST_SUITE_P(                                                    \
      , Suite, testing::Values(Target::CPU, Target::Reference),                \
      [](auto info) {                                                          \
        return info.param == Target::CPU ? "CPU" : "Reference";                \
      })

} // namespace attn::test

#endif // ATTN_TEST_API_WINDOW_H
