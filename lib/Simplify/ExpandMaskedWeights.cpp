// Where a softmax's score is excluded, its weight is a strong zero: it stays
// zero in a product, even with NaN, and reads as a plain 0 anywhere else. The
// stages after this one know only excluded elements, which behave so in
// products and sums over an axis. So each other use gets an explicit test.

#include "Graph/Elementwise.h"
#include "Graph/Limits.h"
#include "Graph/Ranges.h"
#include "Simplify/Passes.h"
#include "Simplify/Refusal.h"

using namespace mlir;

namespace attn::graph {
namespace {

/// A part of an expression, rewritten.
struct Expanded {
  /// The number, wherever it is not a strong zero.
  Formula value;
  /// False at a strong zero, and never excluded or faulty itself. Empty if
  /// there can be none.
  std::optional<Formula> nonzero = std::nullopt;
  /// Whether `value` is excluded at each strong zero.
  bool excludesZeros = true;
  /// Whether `value` is a plain 0 at each strong zero, as a sum is.
  bool readsAsZero = false;

  /// With a plain 0 in place of each strong one.
  Formula plain() const {
    return !nonzero || readsAsZero ? value : where(*nonzero, value);
  }
};

class WeightExpander {
public:
  explicit WeightExpander(GraphOp graph) : graph(graph), builder(graph) {}

  void run();

private:
  Expanded expand(const Formula &formula) const;
  Expanded expandRead(const Formula &read) const;
  Expanded expandChoice(const Expanded &condition, const Expanded &a,
                        const Expanded &b) const;

  bool mayReadAbsent(Operation *op) const;
  Value map(Value like, const Twine &suffix, const Formula &body);
  void rewrite(Region &region, bool keepsZeros);
  void readAsPlainZeros(OpOperand &operand);
  void noteZeros(Value tensor, const Formula &nonzero);
  void visit(Operation *op);

  GraphOp graph;
  OpBuilder builder;
  /// For each tensor with strong zeros, the booleans that are false at them.
  llvm::MapVector<Value, Value> nonzeros;
  /// The tensors with faults, or with exclusions that are not strong zeros.
  DenseSet<Value> absent;
  /// Whether the op at hand reads such elements. If not, `present` alone finds
  /// its strong zeros.
  bool readsAbsent = false;
};

} // namespace

//===----------------------------------------------------------------------===//
// Expressions
//===----------------------------------------------------------------------===//

/// What is excluded or faulty is no strong zero, and keeps its own flags.
static Formula orAbsent(const Formula &x, const Formula &nonzero) {
  return call("or", !call("present", x), nonzero);
}

Expanded WeightExpander::expandRead(const Formula &read) const {
  auto subscripts = llvm::map_to_vector(
      read.getOperands(), [&](const Formula &x) { return expand(x).value; });
  Expanded result{Formula::read(read.getTensor(), subscripts)};
  if (Value nonzero = nonzeros.lookup(read.getTensor()))
    result.nonzero = readsAbsent ? orAbsent(Formula::read(nonzero, subscripts),
                                            Formula::read(nonzero, subscripts))
                                 : call("present", result.value);
  return result;
}

Expanded WeightExpander::expandChoice(const Expanded &condition,
                                      const Expanded &a,
                                      const Expanded &b) const {
  Expanded result{.value = call("if", condition.value, a.value, b.value),
                  .excludesZeros = a.excludesZeros && b.excludesZeros};
  // A derived graph has been through this pass, and needs no second test.
  bool isTested = a.nonzero && a.nonzero->isSameAs(condition.value);
  if ((!a.nonzero || isTested) && !b.nonzero)
    return result;
  Formula always{Formula::Number(true)};
  result.nonzero = call("if", condition.value, a.nonzero.value_or(always),
                        b.nonzero.value_or(always));
  if (readsAbsent)
    result.nonzero = orAbsent(condition.value, *result.nonzero);
  return result;
}

Expanded WeightExpander::expand(const Formula &formula) const {
  if (formula.getTensor())
    return expandRead(formula);
  if (formula.getOperands().empty())
    return {formula};
  auto operands = llvm::map_to_vector<3>(
      formula.getOperands(), [&](const Formula &x) { return expand(x); });
  if (formula.is("if"))
    return expandChoice(operands[0], operands[1], operands[2]);
  if (formula.is("present")) {
    const Expanded &x = operands[0];
    Formula test = call("present", x.value);
    return {x.nonzero && !x.excludesZeros ? call("and", *x.nonzero, test)
                                          : test};
  }

  Expanded result{0};
  if (formula.isSum() && operands[0].nonzero && operands[1].nonzero) {
    result.nonzero = call("or", *operands[0].nonzero, *operands[1].nonzero);
    result.excludesZeros = false;
    result.readsAsZero = true;
  }
  SmallVector<Formula> values;
  for (auto [number, operand] : llvm::enumerate(operands)) {
    if (number >= formula.countFactors())
      operand = {operand.plain()};
    if (operand.nonzero)
      result.nonzero = result.nonzero
                           ? call("and", *result.nonzero, *operand.nonzero)
                           : operand.nonzero;
    result.excludesZeros &= !operand.nonzero || operand.excludesZeros;
    values.push_back(operand.value);
  }
  result.value = Formula::apply(formula.getName(), values);
  return result;
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

/// The tensor whose axes the indices of `op`'s expressions run over.
static Value getDomain(Operation *op) {
  if (auto update = dyn_cast<UpdateOp>(op))
    return update.getSource();
  return isa<ScatterOp>(op) ? op->getOperand(0) : op->getResult(0);
}

bool WeightExpander::mayReadAbsent(Operation *op) const {
  return llvm::any_of(getReadTensors(op),
                      [&](Value read) { return absent.contains(read); }) ||
         llvm::any_of(op->getRegions(), [&](Region &region) {
           return !Ranges(region, shapeOf(getDomain(op))).areReadsInRange();
         });
}

static Formula checkTermLimit(const Formula &formula, Value domain) {
  if (!formula.hasMoreTermsThan(maxExpressionSize))
    return formula;
  emitError(domain.getLoc())
      << "testing for masked weights takes the expression of " << nameOf(domain)
      << " past the limit of " << maxExpressionSize
      << " terms; split it into several ops";
  throw Refusal();
}

/// A map with the axes of `like`, just after the op that makes it.
Value WeightExpander::map(Value like, const Twine &suffix,
                          const Formula &body) {
  builder.setInsertionPointAfterValue(like);
  std::string name = (nameOf(like).substr(1) + suffix).str();
  return orRefuse(GraphBuilder(builder, withNames(like.getLoc(), {name}))
                      .map(shapeOf(like), checkTermLimit(body, like)));
}

void WeightExpander::rewrite(Region &region, bool keepsZeros) {
  SmallVector<Formula> before = raiseAll(region), values;
  for (const Formula &x : before)
    values.push_back(keepsZeros ? expand(x).value : expand(x).plain());
  if (llvm::equal(before, values, std::mem_fn(&Formula::isSameAs)))
    return;

  Operation *op = region.getParentOp();
  Value tensor = getDomain(op);
  for (const Formula &value : values)
    checkTermLimit(value, tensor);
  IndexDomain domain;
  if (region.getNumArguments() > 0)
    domain = *IndexDomain::of(op->getLoc(),
                              op->getAttrOfType<StringAttr>("labels"), tensor);
  Type type = getYielded(region).front().getType();
  region.getBlocks().clear();
  if (failed(buildExpression(region, domain, values, type)))
    throw Refusal();
}

void WeightExpander::readAsPlainZeros(OpOperand &operand) {
  Expanded element = expand(at(operand.get()));
  if (!element.nonzero)
    return;
  operand.set(map(operand.get(), ".plain", element.plain()));
  operand.get().getDefiningOp()->moveBefore(operand.getOwner());
}

void WeightExpander::noteZeros(Value tensor, const Formula &nonzero) {
  nonzeros[tensor] =
      map(tensor, ".nonzero",
          absent.contains(tensor) ? nonzero : call("present", at(tensor)));
}

void WeightExpander::visit(Operation *op) {
  readsAbsent = mayReadAbsent(op);
  auto softmax = dyn_cast<SoftmaxOp>(op);
  auto mask = dyn_cast<MaskOp>(op);
  auto pad = dyn_cast<PadOp>(op);
  if ((readsAbsent && !softmax) || (mask && mask.excludes()) ||
      (pad && pad.excludes()))
    absent.insert_range(op->getResults());
  if (softmax)
    for (Value weights : softmax.getWeights())
      noteZeros(weights, 0);
  if (llvm::none_of(getReadTensors(op),
                    [&](Value read) { return nonzeros.contains(read); }))
    return;

  if (softmax || takesMaximum(op))
    for (OpOperand &operand : op->getOpOperands())
      readAsPlainZeros(operand);
  std::optional<Formula> element = describeElement(op);
  for (Region &region : op->getRegions())
    if (!region.empty())
      rewrite(region, /*keepsZeros=*/isa<MapOp>(op) ||
                          (mask && &region == &mask.getFill()));
  Expanded expanded = element ? expand(*element) : Expanded{0};
  if (!expanded.nonzero)
    return;

  Value result = op->getResult(0);
  if (!expanded.excludesZeros) {
    // Tiles in which every term is zero can then be skipped.
    StringRef labels = op->getAttrOfType<StringAttr>("labels");
    builder.setInsertionPointAfter(op);
    Value masked =
        *GraphBuilder(builder, op->getLoc())
             .mask(labels, result, checkTermLimit(*expanded.nonzero, result));
    result.replaceAllUsesExcept(masked, masked.getDefiningOp());
    if (absent.contains(result))
      absent.insert(masked);
    result = masked;
  }
  noteZeros(result, *expanded.nonzero);
}

void WeightExpander::run() {
  for (Operation *op : llvm::to_vector(
           llvm::make_pointer_range(graph.getBlock().without_terminator())))
    visit(op);
  for (Value booleans : llvm::make_second_range(llvm::reverse(nonzeros)))
    if (booleans.use_empty())
      booleans.getDefiningOp()->erase();
}

LogicalResult expandMaskedWeights(GraphOp graph) try {
  WeightExpander(graph).run();
  return success();
} catch (const Refusal &) {
  return failure();
}

} // namespace attn::graph
