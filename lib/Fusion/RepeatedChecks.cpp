// Drops the checks that an earlier one has made already. Each kernel that
// inlines a gather checks it, and a gradient has many such kernels.

#include "Fusion/Function.h"

#include "Kernel/AxisInfo.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace attn::fusion {
namespace {

/// Compares the code of a later check with that of an earlier one, given which
/// of their axes are the same.
class Comparison {
public:
  explicit Comparison(DenseMap<Value, Value> axes) : axes(std::move(axes)) {}

  bool implies(Value later, Value earlier) {
    return remember(implications, later, earlier, [&] {
      auto anyOf = [&](Operation *op, auto test) {
        return op && llvm::any_of(op->getOperands(), test);
      };
      auto allOf = [&](Operation *op, auto test) {
        return op && llvm::all_of(op->getOperands(), test);
      };
      auto from = [&](Value part) { return implies(part, earlier); };
      auto to = [&](Value part) { return implies(later, part); };
      return equals(later, earlier) ||
             allOf(later.getDefiningOp<arith::OrIOp>(), from) ||
             allOf(earlier.getDefiningOp<arith::AndIOp>(), to) ||
             anyOf(later.getDefiningOp<arith::AndIOp>(), from) ||
             anyOf(earlier.getDefiningOp<arith::OrIOp>(), to);
    });
  }

private:
  using Answers = DenseMap<std::pair<Value, Value>, bool>;

  /// Gives up on long comparisons, whose checks then simply stay.
  bool remember(Answers &answers, Value x, Value y, function_ref<bool()> find) {
    constexpr int64_t mostSteps = 4096, mostDepth = 64;
    if (auto known = answers.find({x, y}); known != answers.end())
      return known->second;
    if (++steps > mostSteps || depth == mostDepth)
      return false;
    ++depth;
    bool answer = find();
    --depth;
    return answers[{x, y}] = answer;
  }

  bool equals(Value later, Value earlier) {
    if (axes.contains(earlier))
      return axes[earlier] == later;
    Operation *x = later.getDefiningOp(), *y = earlier.getDefiningOp();
    if (later == earlier || !x || !y || x->getNumResults() > 1 ||
        isa<MemRefType>(later.getType()))
      return later == earlier;
    return x->getName() == y->getName() &&
           later.getType() == earlier.getType() &&
           x->getAttrDictionary() == y->getAttrDictionary() &&
           remember(equalities, later, earlier, [&] {
             return llvm::equal(x->getOperands(), y->getOperands(),
                                [&](Value a, Value b) { return equals(a, b); });
           });
  }

  DenseMap<Value, Value> axes;
  Answers implications, equalities;
  int64_t steps = 0, depth = 0;
};

} // namespace

/// Whether `earlier` has failed wherever `later` would. It tries the ways to
/// pair their axes.
static bool isCoveredBy(kernel::CheckOp later, kernel::CheckOp earlier) {
  constexpr int64_t mostPairings = 8;
  kernel::AxisInfo own(later->getParentOp()), other(earlier->getParentOp());
  DenseMap<Value, Value> pairs;
  DenseSet<Value> taken;
  int64_t tried = 0;
  auto pair = [&](auto &self, ValueRange rest) -> bool {
    if (rest.empty())
      return ++tried <= mostPairings &&
             Comparison(pairs).implies(later.getFailed(), earlier.getFailed());
    Value extent = other.getExtent(rest.front());
    // An axis that only repeats a check is cut to at most one position.
    auto cut = extent.getDefiningOp<arith::MinSIOp>();
    bool isUsed = other.of(earlier.getFailed()) & other.of(rest.front());
    if (!isUsed)
      return (getConstantIntValue(extent) > 0 ||
              llvm::any_of(own.getKernel()->getOperands(),
                           [&](Value its) {
                             auto itsCut = its.getDefiningOp<arith::MinSIOp>();
                             return (itsCut ? itsCut.getLhs() : its) ==
                                    (cut ? cut.getLhs() : extent);
                           })) &&
             self(self, rest.drop_front());
    return llvm::any_of(own.getBody().getArguments(), [&](Value axis) {
      if (tried >= mostPairings ||
          !isEqualConstantIntOrValue(own.getExtent(axis), extent) ||
          !taken.insert(axis).second)
        return false;
      pairs[rest.front()] = axis;
      bool covers = self(self, rest.drop_front());
      taken.erase(axis);
      return covers;
    });
  };
  return pair(pair, other.getBody().getArguments());
}

void Function::dropRepeatedChecks() {
  // An update may change what a check reads.
  if (!updatedInputs.empty())
    return;
  // A message names the read that it is about.
  DenseMap<Attribute, kernel::CheckOp> firsts;
  op.walk([&](kernel::CheckOp check) {
    auto [first, isNew] = firsts.try_emplace(check.getMessageAttr(), check);
    if (!isNew && isCoveredBy(check, first->second))
      check.erase();
  });
}

} // namespace attn::fusion
