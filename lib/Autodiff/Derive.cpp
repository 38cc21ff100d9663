// The signatures of derived graphs.

#include "Autodiff/Modes.h"
#include "Autodiff/Passes.h"
#include "Simplify/Passes.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {
namespace {

class Deriver {
public:
  Deriver(GraphOp graph, Derivative kind, ArrayRef<unsigned> wrt,
          ArrayRef<unsigned> of)
      : graph(graph), kind(kind), wrt(wrt), of(of),
        inputCount(graph.getInputs().size()),
        ops(llvm::make_pointer_range(graph.getBlock().without_terminator())) {
    for (auto [name, type, value] :
         llvm::zip_equal(graph.getResultNames().getAsValueRange<StringAttr>(),
                         graph.getDeclaredTypes().getAsValueRange<TypeAttr>(),
                         graph.getOutputs()))
      addResult(name.str(), type, value);
    names.insert_range(graph.getInputNames().getAsValueRange<StringAttr>());
  }

  void run();

private:
  Value addInput(size_t position, const std::string &name, Type elementType,
                 Value like, int32_t broadcastAxes = 0) {
    names.insert(name);
    Type type = getTensorType(like.getLoc(), elementType, shapeOf(like));
    return graph.insertInput(position, name, type, broadcastAxes,
                             like.getLoc());
  }
  void addResult(const std::string &name, Type declared, Value value) {
    names.insert(name);
    results.push_back({name, declared, value});
  }
  void dropAddedInputs();
  std::string choosePrefix(StringRef letter) const;
  std::string nameResidual(Value tensor) const;
  Type like(unsigned input) { return LikeType::get(graph.getContext(), input); }
  void addTangents();
  void addGradients();
  SetVector<Value> findResiduals(const Analysis &analysis,
                                 ValueRange gradients);

  GraphOp graph;
  Derivative kind;
  /// The graph keeps its own until the end.
  SmallVector<NamedResult> results;
  /// Of all inputs and results.
  llvm::StringSet<> names;
  ArrayRef<unsigned> wrt, of;
  size_t inputCount;
  /// Those of the original graph.
  SmallVector<Operation *> ops;
};

} // namespace

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

/// The positions of the `wanted` names, or if there are none, of all floats.
static FailureOr<SmallVector<unsigned>> choose(GraphOp graph, StringRef what,
                                               ArrayAttr names,
                                               ValueRange tensors,
                                               ArrayRef<std::string> wanted) {
  SmallVector<unsigned> chosen;
  SmallVector<std::string> floats;
  for (auto [number, name, tensor] :
       llvm::enumerate(names.getAsValueRange<StringAttr>(), tensors)) {
    bool isWanted = llvm::is_contained(wanted, name);
    if (isWanted && !isFloat(tensor))
      return emitError(graph.getLoc())
             << "the " << what << " '" << name << "' is "
             << describeKind(typeOf(tensor).getElementType())
             << ", so it has no derivative";
    if (isFloat(tensor))
      floats.push_back(name.str());
    if (isFloat(tensor) && (isWanted || wanted.empty()))
      chosen.push_back(number);
  }
  if (floats.empty())
    return emitError(graph.getLoc())
           << "@" << graph.getName() << " has no derivative, since no " << what
           << " is a float";
  for (const std::string &name : wanted)
    if (!llvm::is_contained(floats, name))
      return emitError(graph.getLoc())
             << "there is no " << what << " named '" << name
             << "' to differentiate; the float " << what << "s are "
             << llvm::join(floats, ", ");
  return chosen;
}

/// "d_", or "d2_" and so on if the signature has such names already.
std::string Deriver::choosePrefix(StringRef letter) const {
  for (int order = 1;; ++order) {
    std::string its =
        letter.str() + (order > 1 ? std::to_string(order) : "") + "_";
    if (llvm::none_of(names.keys(), [&](StringRef name) {
          return names.contains(its + name.str());
        }))
      return its;
  }
}

/// The name of a result is a keyword, which has no '-'.
static std::string asKeyword(std::string name) {
  std::ranges::replace(name, '-', '_');
  return name;
}

//===----------------------------------------------------------------------===//
// The two modes
//===----------------------------------------------------------------------===//

static Value orZeros(OpWriter &writer, Value derivative, Value tensor) {
  return derivative ? derivative
                    : writer.towards(tensor).map(OpAxes::of(tensor), 0.0);
}

/// No result may need them.
void Deriver::dropAddedInputs() {
  graph.getBlock().eraseArguments(inputCount,
                                  graph.getInputs().size() - inputCount);
  graph.setInputNamesAttr(
      ArrayAttr::get(graph.getContext(),
                     graph.getInputNames().getValue().take_front(inputCount)));
  graph.setBroadcastAxes(graph.getBroadcastAxes().take_front(inputCount));
}

void Deriver::addTangents() {
  std::string prefix = choosePrefix("t");
  SmallVector<Seed> seeds;
  for (unsigned number : wrt) {
    Value input = graph.getInputs()[number];
    seeds.emplace_back(input,
                       addInput(graph.getInputs().size(),
                                prefix + graph.getInputName(number).str(),
                                typeOf(input).getElementType(), input,
                                graph.getBroadcastAxes()[number]));
  }
  auto outputs =
      llvm::map_to_vector(of, [&](unsigned i) { return results[i].value; });
  OpWriter writer(graph, prefix);
  SmallVector<Value> tangents = pushForward(writer, ops, seeds, outputs);
  for (auto [number, output, tangent] :
       llvm::zip_equal(of, outputs, tangents)) {
    BlockArgument updated = graph.getUpdatedInput(number);
    addResult(prefix + results[number].name,
              updated ? like(updated.getArgNumber())
                      : results[number].declaredType,
              orZeros(writer, tangent, output));
  }
  recomputeWeights(writer, ops);
}

/// The operand of a `reduce max` or a `scan max`, or null. Its derivative goes
/// by which elements equal the result, so both must be rounded alike.
static Value getMaximised(Operation *op) {
  return takesMaximum(op) ? op->getOperand(0) : Value();
}

/// Whether a call can pass a tensor of this shape.
static bool fitsInSignature(Value tensor) {
  ArrayRef<SizeExpr> shape = shapeOf(tensor);
  return llvm::none_of(shape.drop_front(typeOf(tensor).hasLeadingAxis()),
                       [](const SizeExpr &size) {
                         return size.symbols().contains(SizeExpr::leading);
                       });
}

/// What the gradients need of all that the forward pass stores anyway. The rest
/// is computed again, and is marked so that it gives the same bits.
SetVector<Value> Deriver::findResiduals(const Analysis &analysis,
                                        ValueRange gradients) {
  DenseSet<Operation *> original(ops.begin(), ops.end());
  auto isSaved = [&](Value tensor) {
    Operation *op = tensor.getDefiningOp();
    if (!original.contains(op) || analysis.isQuadratic(tensor) ||
        !fitsInSignature(tensor))
      return false;
    if (auto softmax = dyn_cast<SoftmaxOp>(op))
      return !softmax.isWeights(tensor);
    if (Value x = getMaximised(op); x && !analysis.isTiled(x))
      return false;
    return isa<ScanOp, ScatterOp>(op) ||
           (Contraction::of(tensor) && !analysis.isVirtual(tensor));
  };
  SetVector<Value> needed(gradients.begin(), gradients.end()), residuals;
  for (size_t i = 0; i < needed.size(); ++i)
    if (Operation *op = needed[i].getDefiningOp(); op && !isSaved(needed[i]))
      needed.insert_range(getReadTensors(op));
  SmallVector<Operation *> repeated;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (needed.contains(result) && isSaved(result))
        residuals.insert(result);
      else if (needed.contains(result))
        repeated.push_back(op);
  orderRepeated(graph, repeated);
  return residuals;
}

std::string Deriver::nameResidual(Value tensor) const {
  std::string stem = "saved_" + nameOf(tensor).substr(1), name;
  std::ranges::replace_if(stem, std::not_fn(llvm::isAlnum), '_');
  name = stem;
  for (int copy = 2; names.contains(name); ++copy)
    name = stem + "_" + std::to_string(copy);
  return name;
}

void Deriver::addGradients() {
  std::string prefix = choosePrefix("d");
  // The first `float` input decides the type of results, so none may be added.
  bool hasAnyFloat = llvm::any_of(graph.getInputs(), [](Value input) {
    return isa<AnyFloatType>(typeOf(input).getElementType());
  });
  Type anyFloat = AnyFloatType::get(graph.getContext());
  SmallVector<Seed> seeds;
  for (unsigned number : of) {
    Value output = results[number].value;
    Type type = graph.getResultElementType(number);
    if (hasAnyFloat || type == anyFloat)
      type = hasAnyFloat ? anyFloat : typeOf(output).getComputeType();
    seeds.emplace_back(output, addInput(graph.getInputs().size(),
                                        prefix + results[number].name, type,
                                        output, graph.getSummedAxes(number)));
  }
  auto inputs = llvm::map_to_vector(
      wrt, [&](unsigned i) -> Value { return graph.getInputs()[i]; });
  OpWriter writer(graph, prefix);
  SmallVector<Value> gradients = pullBack(writer, ops, seeds, inputs);
  for (auto [gradient, input] : llvm::zip_equal(gradients, inputs))
    gradient = orZeros(writer, gradient, input);
  recomputeWeights(writer, ops);

  if (kind != Derivative::Gradient) {
    // Both halves must choose the same names, so each lists them as results.
    size_t first = results.size();
    for (Value saved : findResiduals(writer.analysis, gradients))
      addResult(nameResidual(saved),
                isFloat(saved) ? RealType::get(graph.getContext())
                               : typeOf(saved).getComputeType(),
                saved);
    if (kind == Derivative::Forward)
      return;

    for (auto [number, saved] :
         llvm::enumerate(ArrayRef(results).drop_front(first)))
      Value(saved.value)
          .replaceAllUsesWith(addInput(inputCount + number, saved.name,
                                       saved.declaredType, saved.value));
    results.clear();
  }
  for (auto [number, gradient] : llvm::zip_equal(wrt, gradients))
    addResult(asKeyword(prefix + graph.getInputName(number).str()),
              like(number), gradient);
}

void Deriver::run() {
  if (kind == Derivative::Tangent)
    addTangents();
  else
    addGradients();
  graph.setResults(results);
  simplify(graph);
  if (kind == Derivative::Forward)
    dropAddedInputs();
  allowMixedSums(graph);
  static constexpr StringLiteral suffixes[] = {"_gradient", "_forward",
                                               "_backward", "_tangent"};
  graph.setSymName((graph.getName() + suffixes[static_cast<int>(kind)]).str());
}

//===----------------------------------------------------------------------===//
// Preparation
//===----------------------------------------------------------------------===//

/// Writes down what fusion infers from how the graph uses its axes. A derived
/// graph uses them in every way, so it could not tell again.
static void recordStorage(GraphOp graph) {
  Analysis analysis(graph);
  graph.setFeatures(analysis.lengths.getFeatureSymbols());
  for (EinsumOp op : graph.getBlock().getOps<EinsumOp>())
    if (op.getInputs().size() == 2 && Contraction::of(op))
      op->setDiscardableAttr(analysis.isVirtual(op) ? virtualHint : storedHint,
                             UnitAttr::get(op.getContext()));
  // Two kernels might not fuse the same products with their sums.
  for (Operation &op : graph.getBlock())
    if (Value x = getMaximised(&op);
        x && x.getDefiningOp<MapOp>() && !analysis.mayBeFaulty(x) &&
        !analysis.isMatrix(x) && !analysis.isQuadratic(x))
      x.getDefiningOp()->setDiscardableAttr(storedHint,
                                            UnitAttr::get(op.getContext()));
}

LogicalResult derive(GraphOp graph, Derivative kind, ArrayRef<std::string> wrt,
                     ArrayRef<std::string> of) try {
  FailureOr<SmallVector<unsigned>> inputs =
      choose(graph, "input", graph.getInputNames(), graph.getInputs(), wrt);
  if (failed(inputs))
    return failure();
  FailureOr<SmallVector<unsigned>> results =
      choose(graph, "result", graph.getResultNames(), graph.getOutputs(), of);
  if (failed(results) || failed(checkMixedSums(graph)) ||
      failed(expandMaskedWeights(graph)) || failed(orderContractions(graph)) ||
      failed(contractTables(graph)) || failed(joinSums(graph)))
    return failure();
  simplify(graph);
  recordStorage(graph);
  for (SoftmaxOp op : llvm::to_vector(graph.getBlock().getOps<SoftmaxOp>()))
    askForStatistics(op);
  Deriver(graph, kind, *inputs, *results).run();
  return success();
} catch (const Refusal &) {
  return failure();
}

} // namespace attn::autodiff
