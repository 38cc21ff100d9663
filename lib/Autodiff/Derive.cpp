// The signatures of derived graphs.

#include "Autodiff/Modes.h"
#include "Autodiff/Passes.h"
#include "Simplify/Passes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace attn::graph;

namespace attn::autodiff {
namespace {

/// A graph's inputs and results, while they change.
struct Ports {
  explicit Ports(GraphOp graph)
      : graph(graph),
        inputNames(graph.getInputNames().getAsValueRange<StringAttr>()),
        resultNames(graph.getResultNames().getAsValueRange<StringAttr>()),
        broadcastAxes(graph.getBroadcastAxes()),
        declaredTypes(graph.getDeclaredTypes().getAsValueRange<TypeAttr>()),
        outputs(graph.getOutputs()) {}

  bool has(StringRef name) const {
    return llvm::is_contained(inputNames, name) ||
           llvm::is_contained(resultNames, name);
  }
  Value insertInput(size_t position, const Twine &name, Type elementType,
                    Value like, int32_t broadcast = 0) {
    StringRef kept = StringAttr::get(graph.getContext(), name);
    inputNames.insert(inputNames.begin() + position, kept);
    broadcastAxes.insert(broadcastAxes.begin() + position, broadcast);
    Location loc = withNames(like.getLoc(), {kept});
    Value input = graph.getBlock().insertArgument(
        position, getTensorType(loc, elementType, shapeOf(like)), loc);
    write();
    return input;
  }
  /// The inputs must be unused once the graph is simplified.
  void keepInputs(size_t count) {
    write();
    simplify(graph);
    graph.getBlock().eraseArguments(count, inputNames.size() - count);
    inputNames.truncate(count);
    broadcastAxes.truncate(count);
  }
  void addResult(const Twine &name, Type declared, Value value) {
    resultNames.push_back(StringAttr::get(graph.getContext(), name));
    declaredTypes.push_back(declared);
    outputs.push_back(value);
  }
  void clearResults() {
    resultNames.clear();
    declaredTypes.clear();
    outputs.clear();
  }
  void write() {
    Builder b(graph);
    graph.setInputNamesAttr(b.getStrArrayAttr(inputNames));
    graph.setResultNamesAttr(b.getStrArrayAttr(resultNames));
    graph.setBroadcastAxes(broadcastAxes);
    graph.setDeclaredTypesAttr(b.getTypeArrayAttr(declaredTypes));
    graph.getBlock().back().setOperands(outputs);
  }

  GraphOp graph;
  SmallVector<StringRef> inputNames, resultNames;
  SmallVector<int32_t> broadcastAxes;
  SmallVector<Type> declaredTypes;
  SmallVector<Value> outputs;
};

class Deriver {
public:
  Deriver(GraphOp graph, Derivative kind, ArrayRef<unsigned> wrt,
          ArrayRef<unsigned> of)
      : graph(graph), kind(kind), ports(graph), wrt(wrt), of(of),
        inputCount(graph.getInputs().size()),
        ops(llvm::make_pointer_range(graph.getBlock().without_terminator())) {}

  void run();

private:
  std::string choosePrefix(StringRef letter) const;
  std::string nameResidual(Value tensor) const;
  Type like(unsigned input) { return LikeType::get(graph.getContext(), input); }
  Value orZeros(OpWriter &writer, Value derivative, Value tensor);
  void addTangents();
  void addGradients();
  SetVector<Value> findResiduals(const fusion::Analysis &analysis,
                                 ValueRange gradients);

  GraphOp graph;
  Derivative kind;
  Ports ports;
  ArrayRef<unsigned> wrt, of;
  size_t inputCount;
  /// Those of the original graph.
  SmallVector<Operation *> ops;
  std::string prefix;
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
    if (llvm::none_of(
            llvm::concat<const StringRef>(ports.inputNames, ports.resultNames),
            [&](StringRef name) { return ports.has(its + name.str()); }))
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

Value Deriver::orZeros(OpWriter &writer, Value derivative, Value tensor) {
  return derivative ? derivative
                    : writer.name(tensor, prefix).map(OpAxes::of(tensor), 0.0);
}

void Deriver::addTangents() {
  prefix = choosePrefix("t");
  SmallVector<Seed> seeds;
  for (unsigned number : wrt) {
    Value input = graph.getInputs()[number];
    seeds.emplace_back(input,
                       ports.insertInput(ports.inputNames.size(),
                                         prefix + ports.inputNames[number],
                                         typeOf(input).getElementType(), input,
                                         ports.broadcastAxes[number]));
  }
  auto outputs =
      llvm::map_to_vector(of, [&](unsigned i) { return ports.outputs[i]; });
  OpWriter writer(graph);
  SmallVector<Value> tangents =
      pushForward(writer, ops, seeds, outputs, prefix);
  for (auto [number, output, tangent] :
       llvm::zip_equal(of, outputs, tangents)) {
    BlockArgument updated = graph.getUpdatedInput(number);
    ports.addResult(prefix + ports.resultNames[number],
                    updated ? like(updated.getArgNumber())
                            : ports.declaredTypes[number],
                    orZeros(writer, tangent, output));
  }
  recomputeWeights(writer, ops);
}

/// The operand of a `reduce max` or a `scan max`, or null. Its derivative goes
/// by which elements equal the result, so both must be rounded alike.
static Value getMaximised(Operation *op) {
  auto reduce = dyn_cast<ReduceOp>(op);
  auto scan = dyn_cast<ScanOp>(op);
  bool isMax = (reduce && reduce.getKind() == Reduction::Max) ||
               (scan && scan.getKind() == Reduction::Max);
  return isMax ? op->getOperand(0) : Value();
}

/// Whether a call can pass a tensor of this shape.
static bool fitsInSignature(Value tensor) {
  ArrayRef<Size> shape = shapeOf(tensor);
  return llvm::none_of(
      shape.drop_front(typeOf(tensor).hasLeadingAxis()),
      [](const Size &size) { return size.symbols().contains(Size::leading); });
}

/// What the gradients need of all that the forward pass stores anyway. The rest
/// is computed again.
SetVector<Value> Deriver::findResiduals(const fusion::Analysis &analysis,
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
           (fusion::Contraction::of(tensor) && !analysis.isVirtual(tensor));
  };
  SetVector<Value> needed(gradients.begin(), gradients.end()), residuals;
  for (size_t i = 0; i < needed.size(); ++i)
    if (Operation *op = needed[i].getDefiningOp(); op && !isSaved(needed[i]))
      needed.insert_range(getReadTensors(op));
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (needed.contains(result) && isSaved(result))
        residuals.insert(result);
  return residuals;
}

std::string Deriver::nameResidual(Value tensor) const {
  std::string stem = "saved_" + nameOf(tensor).substr(1), name;
  std::ranges::replace_if(stem, std::not_fn(llvm::isAlnum), '_');
  name = stem;
  for (int copy = 2; ports.has(name); ++copy)
    name = stem + "_" + std::to_string(copy);
  return name;
}

void Deriver::addGradients() {
  prefix = choosePrefix("d");
  // The first `float` input decides the type of results, so none may be added.
  bool hasAnyFloat = llvm::any_of(graph.getInputs(), [](Value input) {
    return isa<AnyFloatType>(typeOf(input).getElementType());
  });
  Type anyFloat = AnyFloatType::get(graph.getContext());
  SmallVector<Seed> seeds;
  for (unsigned number : of) {
    Value output = ports.outputs[number];
    Type type = graph.getResultElementType(number);
    if (hasAnyFloat || type == anyFloat)
      type = hasAnyFloat ? anyFloat : typeOf(output).getComputeType();
    BlockArgument summedLike = graph.getLikeInput(number);
    seeds.emplace_back(
        output,
        ports.insertInput(
            ports.inputNames.size(), prefix + ports.resultNames[number], type,
            output,
            summedLike ? ports.broadcastAxes[summedLike.getArgNumber()] : 0));
  }
  auto inputs = llvm::map_to_vector(
      wrt, [&](unsigned i) -> Value { return graph.getInputs()[i]; });
  OpWriter writer(graph);
  SmallVector<Value> gradients = pullBack(writer, ops, seeds, inputs, prefix);
  for (auto [gradient, input] : llvm::zip_equal(gradients, inputs))
    gradient = orZeros(writer, gradient, input);
  recomputeWeights(writer, ops);

  if (kind != Derivative::Gradient) {
    // Both halves must choose the same names, so each lists them as results.
    size_t first = ports.outputs.size();
    SetVector<Value> residuals = findResiduals(writer.analysis, gradients);
    for (Value saved : residuals)
      ports.addResult(nameResidual(saved), typeOf(saved).getComputeType(),
                      saved);
    if (kind == Derivative::Forward)
      return ports.keepInputs(inputCount);

    auto names = llvm::to_vector(ArrayRef(ports.resultNames).drop_front(first));
    ports.clearResults();
    for (auto [number, saved, name] : llvm::enumerate(residuals, names))
      Value(saved).replaceAllUsesWith(ports.insertInput(
          inputCount + number, name, typeOf(saved).getComputeType(), saved));
  }
  for (auto [number, gradient] : llvm::zip_equal(wrt, gradients))
    ports.addResult(asKeyword(prefix + ports.inputNames[number].str()),
                    like(number), gradient);
}

void Deriver::run() {
  if (kind == Derivative::Tangent)
    addTangents();
  else
    addGradients();
  ports.write();
  simplify(graph);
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
  fusion::Analysis analysis(graph);
  graph.setFeatures(analysis.lengths.getFeatureSymbols());
  for (EinsumOp op : graph.getBlock().getOps<EinsumOp>())
    if (op.getInputs().size() == 2 && fusion::Contraction::of(op))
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
      failed(expandMaskedWeights(graph)) || failed(orderContractions(graph)))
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
