// Made-up data, and attention in plain loops to check the kernels against.

#pragma once

#include <attn/attn.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <vector>

constexpr std::int64_t heads = 2, tokens = 100, features = 16;

inline attn::Tensor makeUp(float seed) {
  auto x = attn::Tensor::empty(attn::DType::F32, {heads, tokens, features});
  std::generate_n(x.data<float>(), x.elementCount(),
                  [&] { return std::sin(seed += 1.7F); });
  return x;
}

/// An exit status: whether each query in `out` saw the last `width` keys.
inline int check(const attn::Tensor &q, const attn::Tensor &k,
                 const attn::Tensor &v, int width, const attn::Tensor &out) {
  auto at = [](const attn::Tensor &x, std::int64_t row) {
    return x.data<float>() + row * features;
  };
  int wrong = 0;
  for (std::int64_t row = 0; row < heads * tokens; ++row) {
    std::vector<double> sum(features);
    double total = 0;
    for (int back = 0; back < width && back <= row % tokens; ++back) {
      double score = std::inner_product(at(q, row), at(q, row + 1),
                                        at(k, row - back), 0.0);
      double weight = std::exp(score / std::sqrt(features));
      total += weight;
      for (int d = 0; d < features; ++d)
        sum[d] += weight * at(v, row - back)[d];
    }
    for (int d = 0; d < features; ++d)
      wrong += !(std::abs(sum[d] / total - at(out, row)[d]) < 1e-5);
  }
  std::cout << wrong << " of " << out.elementCount() << " elements are wrong\n";
  return wrong == 0 ? 0 : 1;
}
