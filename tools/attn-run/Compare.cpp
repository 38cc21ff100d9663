#include "Compare.h"

#include "Elements.h"
#include "Runtime/Fail.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace attn::run {
namespace {

double getTolerance(DType type) {
  if (type == DType::BF16)
    return 2e-2;
  return type == DType::F16 ? 3e-3 : 2e-5;
}

/// A mask's -1e30, however it was rounded, would hide every other error if it
/// set the scale.
bool isFill(double value) { return value <= -1e29; }

struct Difference {
  double error = 0;
  int64_t index = 0;
};

/// The largest |got - expected| / max(1, max |expected|). NaNs and infinities
/// must be of the same kind.
Difference findWorst(const Tensor &got, const Tensor &expected) {
  int64_t count = expected.elementCount();
  double scale = 1;
  for (int64_t i = 0; i < count; ++i)
    if (double value = loadElement(expected, i);
        std::isfinite(value) && !isFill(value))
      scale = std::max(scale, std::abs(value));

  Difference worst;
  for (int64_t i = 0; i < count; ++i) {
    double a = loadElement(got, i), b = loadElement(expected, i);
    if (a == b || (std::isnan(a) && std::isnan(b)))
      continue;
    double error = std::isfinite(a) && std::isfinite(b)
                       ? std::abs(a - b) / (isFill(b) ? -b : scale)
                       : std::numeric_limits<double>::infinity();
    if (error > worst.error)
      worst = {error, i};
  }
  return worst;
}

std::vector<int64_t> unflatten(int64_t index, Tensor::Dims shape) {
  std::vector<int64_t> indices(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    indices[axis] = index % shape[axis];
  return indices;
}

Tensor gather(const Tensor &tensor, const std::vector<int64_t> &offsets) {
  Tensor values = Tensor::empty(DType::F64, {std::ssize(offsets)});
  std::ranges::transform(offsets, values.data<double>(),
                         [&](int64_t at) { return loadElement(tensor, at); });
  return values;
}

} // namespace

double getTolerance(Arguments inputs, const Results &results,
                    bool hasGradients) {
  double tolerance = hasGradients ? 1e-4 : 0;
  for (const Argument &input : inputs)
    tolerance = std::max(tolerance, getTolerance(input.tensor.type()));
  for (const Results::Entry &result : results)
    tolerance = std::max(tolerance, getTolerance(result.tensor.type()));
  return tolerance;
}

void compare(const Results &results, const Expectations &expected,
             double tolerance) {
  const std::string &source = expected.source;
  std::vector<std::string> failures;
  for (const auto &[name, wanted, offsets] : expected.results) {
    Tensor result = results[name];
    Tensor got = offsets ? gather(result, *offsets) : result;
    if (!std::ranges::equal(got.shape(), wanted.shape()))
      fail("{} has shape {}, but {} in {}", name, got.shape(), wanted.shape(),
           source);
    auto [error, index] = findWorst(got, wanted);
    double allowed = isFloatingPoint(result.type()) ? tolerance : 0;
    std::string share;
    if (got.elementCount() < result.elementCount())
      share = fmt::format(", in a sample of {} of its {} elements",
                          got.elementCount(), result.elementCount());
    fmt::print("{}: error {:.1e} against {}{} (tolerance {:.1e}): {}\n", name,
               error, source, share, allowed,
               error <= allowed ? "ok" : "MISMATCH");
    if (error > allowed)
      failures.push_back(fmt::format(
          "{}{} is {:.9g}, not {:.9g}", name,
          unflatten(offsets ? (*offsets)[index] : index, result.shape()),
          loadElement(got, index), loadElement(wanted, index)));
  }
  if (!failures.empty())
    fail("the results differ from {}: {}", source, fmt::join(failures, "; "));
}

} // namespace attn::run
