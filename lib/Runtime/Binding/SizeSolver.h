#ifndef ATTN_RUNTIME_BINDING_SIZESOLVER_H
#define ATTN_RUNTIME_BINDING_SIZESOLVER_H

#include "Runtime/Signature.h"
#include "attn/Tensor.h"

namespace attn {

/// Finds a signature's sizes from the shapes of tensors, and remembers where
/// each came from so that a mismatch can name both sides.
class SizeSolver {
public:
  /// Solves what it can. `inputs` follows the signature, with null for any
  /// that are absent, and `given` holds sizes known beforehand.
  SizeSolver(const Signature &signature, std::span<const Tensor *const> inputs,
             const SizeValues &given = {});

  /// The sizes that nothing fixed.
  std::vector<std::string> getUnknowns() const;

  /// Throws unless every size is known, every input has its declared shape and
  /// every requirement holds.
  void verify() const;

  /// Throws unless `shape` is one that `parameter` may have.
  void checkShape(const Signature::Parameter &parameter,
                  Tensor::Dims shape) const;

  /// The shape of `parameter`, with no axis broadcast.
  std::vector<int64_t> getShape(const Signature::Parameter &parameter) const;

  int64_t getValue(std::string_view symbol) const;
  std::vector<int64_t> getLeadingShape() const;

private:
  /// An axis of an input: its declared size must equal its extent.
  struct Equation {
    const Signature::Axis *axis;
    int64_t extent;
    std::string_view tensor;
    bool mayBeBroadcast() const { return axis->mayBroadcast && extent == 1; }
  };

  void findLeadingAxes(std::span<const Tensor *const> inputs,
                       const SizeValues &given);
  std::vector<const Signature::Axis *>
  getRealAxes(const Signature::Parameter &parameter) const;
  void appendEquations(const Signature::Parameter &parameter,
                       Tensor::Dims shape, std::vector<Equation> &list) const;
  void solve();
  bool solveLinear(const Equation &equation, bool mayGuess);
  void define(const std::string &symbol, int64_t value, std::string_view from);
  void check(const Equation &equation) const;
  int64_t evaluate(const SizeExpr &size, std::string_view neededBy) const;
  std::string describe(const SizeExpr &size) const;
  std::string describeSymbols(const SizeExpr &size) const;

  const Signature &signature;
  /// Each real axis of `...` is a symbol of its own, here as `...` writes it
  /// and as `...|1` does.
  std::vector<Signature::Axis> leadingAxes, leadingAxesOrOnes;
  std::vector<Equation> equations;
  SizeValues values;
  std::map<std::string, std::string_view, std::less<>> sources;
};

} // namespace attn

#endif // ATTN_RUNTIME_BINDING_SIZESOLVER_H
