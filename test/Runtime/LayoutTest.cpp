#include "Runtime/Tensor/Layout.h"

#include <algorithm>
#include <gmock/gmock.h>
#include <random>
#include <set>

namespace attn {
namespace {

Tensor makeRandomView(char *centre, std::mt19937 &engine) {
  auto pick = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(engine);
  };
  std::vector<int64_t> shape(pick(0, 3)), strides(shape.size());
  std::ranges::generate(shape, [&] { return pick(0, 4); });
  std::ranges::generate(strides, [&] { return pick(-9, 9); });
  DType type = pick(0, 1) ? DType::F32 : DType::F16;
  return {centre + pick(-30, 30), type, shape, strides};
}

std::vector<char *> listBytes(const Tensor &tensor) {
  std::vector<char *> bytes;
  int64_t width = bytesPerElement(tensor.type());
  for (int64_t element = 0; element < tensor.elementCount(); ++element) {
    auto *address = static_cast<char *>(tensor.data());
    for (int64_t axis = 0, rest = element; std::cmp_less(axis, tensor.rank());
         rest /= tensor.shape()[axis++])
      address += rest % tensor.shape()[axis] * tensor.strides()[axis] * width;
    for (int64_t byte = 0; byte < width; ++byte)
      bytes.push_back(address + byte);
  }
  return bytes;
}

TEST(Layout, OverlapAgreesWithBruteForce) {
  std::vector<char> memory(1024);
  std::mt19937 engine(1); // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 20'000; ++trial) {
    Tensor a = makeRandomView(&memory[512], engine);
    Tensor b = makeRandomView(&memory[512], engine);
    std::vector<char *> inA = listBytes(a), inB = listBytes(b);
    ASSERT_EQ(overlap(a, b), std::ranges::find_first_of(inA, inB) != inA.end())
        << "trial " << trial;
    ASSERT_EQ(overlapsItself(a),
              std::set(inA.begin(), inA.end()).size() < inA.size())
        << "trial " << trial;
  }
}

TEST(Layout, LargeInterleavedViewsAreApart) {
  // Keys and values packed as [B, T, 2, H, D]. No element is touched.
  std::vector<float> start(2048);
  std::vector<int64_t> shape = {64, 1 << 20, 8, 128};
  std::vector<int64_t> strides = {int64_t{2048} << 20, 2048, 128, 1};
  Tensor keys(start.data(), shape, strides);
  EXPECT_FALSE(overlap(keys, Tensor(&start[1024], shape, strides)));
  EXPECT_TRUE(overlap(keys, Tensor(&start[1023], shape, strides)));
  EXPECT_FALSE(overlapsItself(keys));
}

} // namespace
} // namespace attn
