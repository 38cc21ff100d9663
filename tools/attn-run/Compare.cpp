#include "Compare.h"

#include "Elements.h"
#include "Runtime/Fail.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace attn::run {
namespace {

using reference::isFill;

struct Difference {
  double error = 0;
  int64_t index = 0;
};

double findLargest(const Tensor &tensor) {
  double largest = 0;
  for (int64_t i = 0, count = tensor.elementCount(); i < count; ++i)
    if (double value = loadElement(tensor, i);
        std::isfinite(value) && !isFill(value))
      largest = std::max(largest, std::abs(value));
  return largest;
}

/// The least scale that a result of `type` can be held to. Below it, numbers
/// lose digits or are flushed to zero.
double getLeastScale(DType type, double tolerance) {
  if (!isFloatingPoint(type))
    return 1;
  double spacing = type == DType::F16   ? 0x1p-24
                   : type == DType::F64 ? std::numeric_limits<double>::min()
                                        : std::numeric_limits<float>::min();
  return tolerance == 0 ? spacing : spacing / std::min(tolerance, 1.0);
}

/// A result that is all but zero has only its terms to be measured by. Any
/// other is allowed a hundredth of their tolerance, which in f32 is a few
/// roundings.
double getScaleOfTerms(const reference::Magnitudes &magnitudes) {
  bool isZero = magnitudes.result <= 1e-6 * magnitudes.terms;
  return isZero ? magnitudes.terms : magnitudes.terms / 100;
}

/// The largest |got - expected| / scale. NaNs and infinities must be of the
/// same kind.
Difference findWorst(const Tensor &got, const Tensor &expected, double scale) {
  int64_t count = expected.elementCount();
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

double getTolerance(DType type, bool isGradient) {
  if (type == DType::BF16)
    return 2e-2;
  if (type == DType::F16)
    return 3e-3;
  if (type == DType::F64)
    return isGradient ? 1e-12 : 2e-13;
  return isGradient ? 1e-4 : 2e-5;
}

void compare(const Results &results, const Expectations &expected,
             const Tolerances &tolerances) {
  const std::string &source = expected.source;
  std::vector<std::string> failures;
  for (const auto &[name, wanted, offsets] : expected.results) {
    Tensor result = results[name];
    Tensor got = offsets ? gather(result, *offsets) : result;
    if (!std::ranges::equal(got.shape(), wanted.shape()))
      fail("{} has shape {}, but {} in {}", name, got.shape(), wanted.shape(),
           source);
    size_t number = std::ranges::find(results, name, &Results::Entry::name) -
                    results.begin();
    double allowed =
        isFloatingPoint(result.type()) ? tolerances.relative[number] : 0;
    if (result.type() == DType::F64 && !tolerances.areFixed)
      allowed = std::max(allowed, getTolerance(wanted.type(), false));
    double scale =
        std::max(findLargest(wanted), getLeastScale(result.type(), allowed));
    Difference worst = findWorst(got, wanted, scale);
    std::string share;
    if (worst.error > allowed && allowed > 0 && std::isfinite(worst.error)) {
      Difference beside = findWorst(
          got, wanted,
          std::max(scale, getScaleOfTerms(tolerances.measure(number))));
      if (beside.error <= allowed) {
        worst = beside;
        share = ", relative to terms that cancel";
      }
    }
    auto [error, index] = worst;
    if (got.elementCount() < result.elementCount())
      share += fmt::format(", in a sample of {} of its {} elements",
                           got.elementCount(), result.elementCount());
    fmt::print("{}: error {:.1e} against {}{} (tolerance {:.1e}): {}\n", name,
               error, source, share, allowed,
               error <= allowed ? "ok" : "MISMATCH");
    if (error > allowed)
      failures.push_back(fmt::format(
          "{0}{1} is {2:.{4}g}, not {3:.{4}g}", name,
          unflatten(offsets ? (*offsets)[index] : index, result.shape()),
          loadElement(got, index), loadElement(wanted, index),
          result.type() == DType::F64 ? 17 : 9));
  }
  if (!failures.empty())
    fail("the results differ from {}: {}", source, fmt::join(failures, "; "));
  if (!expected.tooCostly.empty())
    fail("--check cannot check {}: even one element needs more than "
         "--check-steps "
         "or the memory allows",
         fmt::join(expected.tooCostly, ", "));
}

} // namespace attn::run
