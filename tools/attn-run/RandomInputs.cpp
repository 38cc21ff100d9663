#include "RandomInputs.h"

#include "Elements.h"
#include "Runtime/Binding/SizeSolver.h"
#include "Runtime/Fail.h"

#include <cmath>
#include <llvm/ADT/SmallVectorExtras.h>
#include <random>

namespace attn::run {
namespace {

using Parameter = Signature::Parameter;
using Engine = std::mt19937_64;

template <typename Word>
void fillFromPool(const Tensor &tensor, const Tensor &pool, Engine &engine) {
  auto *elements = static_cast<Word *>(tensor.data());
  const auto *choices = static_cast<const Word *>(pool.data());
  uint64_t bits = 0;
  for (int64_t i = 0, count = tensor.elementCount(); i < count; ++i) {
    bits = i % 4 == 0 ? engine() : bits >> 16;
    elements[i] = choices[static_cast<uint16_t>(bits)];
  }
}

/// Drawing and rounding a number is slow, so a large tensor picks its elements
/// from a pool of them.
template <typename Distribution>
void fill(const Tensor &tensor, Distribution draw, Engine &engine) {
  constexpr int64_t poolSize = 1 << 16;
  if (tensor.elementCount() <= poolSize) {
    for (int64_t i = 0; i < tensor.elementCount(); ++i)
      storeElement(tensor, i, static_cast<double>(draw(engine)));
    return;
  }
  Tensor pool = Tensor::empty(tensor.type(), {poolSize});
  fill(pool, draw, engine);
  switch (bytesPerElement(tensor.type())) {
  case 1:
    return fillFromPool<uint8_t>(tensor, pool, engine);
  case 2:
    return fillFromPool<uint16_t>(tensor, pool, engine);
  case 4:
    return fillFromPool<uint32_t>(tensor, pool, engine);
  default:
    return fillFromPool<uint64_t>(tensor, pool, engine);
  }
}

/// An input that starts with the axis that another ends with is taken to be a
/// weight. Scaling those keeps projections, and so scores, of ordinary size.
bool looksLikeWeight(const Signature &signature, const Parameter &input) {
  return input.axes.size() > 1 &&
         llvm::any_of(signature.inputs, [&](const Parameter &other) {
           return &other != &input && other.axes.size() > 1 &&
                  other.axes.back().size == input.axes.front().size;
         });
}

/// An index below this is valid along every axis of more than one element.
int64_t getIndexBound(const Signature &signature, const SizeSolver &solver) {
  int64_t bound = 128; // Fits every integer type.
  for (const Parameter &input : signature.inputs)
    for (int64_t extent : solver.getShape(input))
      if (extent > 1)
        bound = std::min(bound, extent);
  return bound;
}

} // namespace

void makeUpInputs(const Signature &signature, const SizeValues &sizes,
                  DType floatType, DType realType, uint64_t seed,
                  std::vector<std::optional<Tensor>> &inputs) {
  auto given = llvm::map_to_vector(inputs, [](const auto &input) {
    return input ? &*input : static_cast<const Tensor *>(nullptr);
  });
  SizeSolver solver(signature, given, sizes);
  if (std::vector<std::string> unknown = solver.getUnknowns(); !unknown.empty())
    fail("--random needs a value for {}", fmt::join(unknown, ", "));
  solver.verify();
  int64_t indexBound = getIndexBound(signature, solver);

  // All are allocated first, so that a lack of memory is found at once.
  for (auto [position, input] : llvm::enumerate(signature.inputs))
    if (!given[position])
      inputs[position] = Tensor::empty(input.getInputType(floatType, realType),
                                       solver.getShape(input));

  for (auto [position, input] : llvm::enumerate(signature.inputs)) {
    if (given[position])
      continue;
    // Its own stream, so that giving one input does not change the others.
    std::seed_seq seeds{seed, seed >> 32, uint64_t{position}};
    Engine engine(seeds);
    const Tensor &tensor = *inputs[position];
    if (tensor.type() == DType::Bool) {
      fill(tensor, std::bernoulli_distribution(0.8), engine);
    } else if (!isFloatingPoint(tensor.type())) {
      fill(tensor, std::uniform_int_distribution<int64_t>(0, indexBound - 1),
           engine);
    } else if (tensor.rank() == 0) {
      // Valid as a rate, a scale or a divisor.
      fill(tensor, std::uniform_real_distribution(0.25, 0.75), engine);
    } else {
      int64_t fanIn = looksLikeWeight(signature, input) ? tensor.shape()[0] : 1;
      fill(tensor, std::normal_distribution(0.0, 1 / std::sqrt(fanIn)), engine);
    }
  }
}

} // namespace attn::run
