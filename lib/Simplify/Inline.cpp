#include "Simplify/Passes.h"

#include "Simplify/Refusal.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace attn::graph {

/// Each level of calls can double a graph.
constexpr size_t maxInlinedOps = 100000;

namespace {

/// Replaces one call of a graph that has no calls itself.
class CallInliner {
public:
  CallInliner(CallOp call, GraphOp callee, CallBinding binding)
      : call(call), callee(callee), binding(std::move(binding)), builder(call) {
  }

  void run();

private:
  GraphBuilder buildNamed(const Twine &name) {
    return {builder, withNames(call.getLoc(), {name.str()})};
  }
  Value broadcast(Value tensor, const Shape &shape);
  Value mergeLeadingAxes(Value tensor);
  Value splitLeadingAxes(Value tensor);
  Location locate(Operation &op);
  void cloneBody(IRMapping &mapping);

  CallOp call;
  GraphOp callee;
  CallBinding binding;
  OpBuilder builder;
};

} // namespace

static std::string bareName(Value tensor) { return nameOf(tensor).substr(1); }

/// "(ab)cd" for the labels "abcd" and a count of 2.
static std::string groupFront(StringRef labels, size_t count) {
  return ("(" + labels.take_front(count) + ")" + labels.drop_front(count))
      .str();
}

Value CallInliner::broadcast(Value tensor, const Shape &shape) {
  ArrayRef<SizeExpr> given = shapeOf(tensor);
  if (given == ArrayRef(shape))
    return tensor;
  SmallVector<Formula> subscripts;
  for (auto [axis, size] : llvm::enumerate(given))
    subscripts.push_back(
        size == 1 ? 0 : Formula::index(shape.size() - given.size() + axis));
  return orRefuse(buildNamed(bareName(tensor) + ".broadcast")
                      .map(shape, Formula::read(tensor, subscripts)));
}

Value CallInliner::mergeLeadingAxes(Value tensor) {
  size_t count = binding.leadingAxes.size();
  if (count == 1)
    return tensor;
  StringRef labels = getDefaultLabels(shapeOf(tensor).size());
  return orRefuse(
      buildNamed(bareName(tensor) + ".merged")
          .rearrange(labels.str() + "->" + groupFront(labels, count), tensor));
}

Value CallInliner::splitLeadingAxes(Value tensor) {
  size_t count = binding.leadingAxes.size();
  if (count == 1)
    return tensor;
  StringRef labels = getDefaultLabels(count + shapeOf(tensor).size() - 1);
  return orRefuse(
      buildNamed(bareName(tensor))
          .rearrange(groupFront(labels, count) + "->" + labels.str(), tensor,
                     labelSizes(labels, binding.leadingAxes)));
}

/// Keeps the innermost callee and the outermost call, so that neither names nor
/// locations grow with the depth of calls.
Location CallInliner::locate(Operation &op) {
  Location inner = withoutNames(op.getLoc());
  auto nested = dyn_cast<CallSiteLoc>(inner);
  SmallVector<std::string> names;
  for (Value result : op.getResults())
    names.push_back((nested ? "" : callee.getName().str() + ".") +
                    bareName(result));
  return withNames(CallSiteLoc::get(nested ? nested.getCallee() : inner,
                                    withoutNames(call.getLoc())),
                   llvm::to_vector_of<StringRef>(names));
}

void CallInliner::cloneBody(IRMapping &mapping) {
  Location loc = call.getLoc();
  bool isValid = true;
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](SizeAttr size) -> Attribute {
    return builder.getAttr<SizeAttr>(
        substitute(size.getValue(), binding.sizes));
  });
  replacer.addReplacement([&](TensorType type) -> Type {
    Type replaced = getTensorType(loc, type.getElementType(),
                                  substitute(type.getShape(), binding.sizes));
    isValid &= bool(replaced);
    return replaced ? replaced : type;
  });

  for (Operation &op : callee.getBlock().without_terminator()) {
    assert(!isa<CallOp>(op) && "callees are inlined before their callers");
    Operation *clone = builder.clone(op, mapping);
    clone->setLoc(loc = locate(op));
    replacer.recursivelyReplaceElementsIn(clone, /*replaceAttrs=*/true,
                                          /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);
    if (!isValid)
      throw Refusal();
  }
}

void CallInliner::run() {
  IRMapping mapping;
  for (auto [input, argument] :
       llvm::zip_equal(callee.getInputs(), call.getInputs())) {
    Value value = broadcast(argument, binding.getCallerShape(input.getType()));
    mapping.map(input, typeOf(input).hasLeadingAxis() ? mergeLeadingAxes(value)
                                                      : value);
  }
  cloneBody(mapping);

  for (auto [output, result] :
       llvm::zip_equal(callee.getOutputs(), call.getResults())) {
    Value value = mapping.lookup(output);
    if (typeOf(output).hasLeadingAxis())
      value = splitLeadingAxes(value);
    if (!llvm::is_contained(call.getInputs(), value))
      setName(cast<OpResult>(value), bareName(result));
    result.replaceAllUsesWith(value);
  }
  call.erase();
}

/// The graphs that `entry` needs, itself included, each after its callees.
static SmallVector<GraphOp> findNeededGraphs(ModuleOp module, GraphOp entry,
                                             SymbolTableCollection &symbols) {
  SmallVector<GraphOp> graphs;
  module.walk([&](GraphOp graph) { graphs.push_back(graph); });
  DenseSet<GraphOp> needed{entry};
  for (GraphOp graph : llvm::reverse(graphs))
    if (needed.contains(graph))
      for (CallOp call : graph.getBlock().getOps<CallOp>())
        needed.insert(call.findCallee(symbols));
  llvm::erase_if(graphs,
                 [&](GraphOp graph) { return !needed.contains(graph); });
  return graphs;
}

LogicalResult inlineCalls(ModuleOp module) try {
  GraphOp entry = getEntry(module);
  if (!entry)
    return emitError(module.getLoc()) << "the spec has no attn.graph";

  SymbolTableCollection symbols;
  size_t inlinedOps = 0;
  for (GraphOp graph : findNeededGraphs(module, entry, symbols)) {
    migrateDropouts(graph);
    for (CallOp call : llvm::to_vector(graph.getBlock().getOps<CallOp>())) {
      GraphOp callee = call.findCallee(symbols);
      callee.walk([&](Operation *) { ++inlinedOps; });
      if (inlinedOps > maxInlinedOps)
        return emitError(call.getLoc())
               << "inlining passes the limit of " << maxInlinedOps
               << " ops, counting those in expressions";
      FailureOr<CallBinding> binding = CallBinding::bind(
          call.getLoc(), Callee::of(callee), call.getInputs());
      if (failed(binding))
        return failure();
      CallInliner(call, callee, *binding).run();
    }
    // What held for the callee's symbols may not hold for the caller's sizes.
    if (failed(verify(graph)))
      return failure();
  }

  numberDropouts(entry);
  for (Operation &op : llvm::make_early_inc_range(module.getOps()))
    if (isa<GraphOp, ImportOp>(op) && &op != entry)
      op.erase();
  return success();
} catch (const Refusal &) {
  return failure();
}

} // namespace attn::graph
