// The graph op, and the accessors of the others.

#include "Graph/GraphOps.h"

#include "Graph/Limits.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "Graph/GraphOps.cpp.inc"

namespace attn::graph {

SmallVector<Value> getReadTensors(Operation *op) {
  llvm::SetVector<Value, SmallVector<Value>> tensors(op->operand_begin(),
                                                     op->operand_end());
  op->walk([&](ExtractOp read) { tensors.insert(read.getTensor()); });
  return tensors.takeVector();
}

bool takesMaximum(Operation *op) {
  auto kind = op->getAttrOfType<ReductionAttr>("kind");
  return isa<ReduceOp, ScanOp>(op) && kind.getValue() == Reduction::Max;
}

GraphOp getEntry(ModuleOp module) {
  GraphOp last;
  for (GraphOp graph : module.getOps<GraphOp>())
    last = graph;
  return last;
}

NamedSizes getNamedSizes(DictionaryAttr sizes) {
  NamedSizes named;
  for (NamedAttribute size : sizes)
    named.emplace(size.getName().str(),
                  cast<SizeAttr>(size.getValue()).getValue());
  return named;
}

BlockArgument UpdateOp::getUpdatedInput() {
  Value target = getTarget();
  while (auto previous = target.getDefiningOp<UpdateOp>())
    target = previous.getTarget();
  return dyn_cast<BlockArgument>(target);
}

ArrayRef<int64_t> SoftmaxOp::getAxes(unsigned input) {
  return cast<DenseI64ArrayAttr>(getInputAxes()[input]);
}

StringRef SoftmaxOp::getLabels(unsigned input) {
  return cast<StringAttr>(getLabels()[input]);
}

//===----------------------------------------------------------------------===//
// GraphOp
//===----------------------------------------------------------------------===//

StringRef GraphOp::getInputName(unsigned input) {
  return cast<StringAttr>(getInputNames()[input]);
}

StringRef GraphOp::getResultName(unsigned result) {
  return cast<StringAttr>(getResultNames()[result]);
}

BlockArgument GraphOp::getLikeInput(unsigned result) {
  auto like =
      dyn_cast<LikeType>(cast<TypeAttr>(getDeclaredTypes()[result]).getValue());
  return like && like.getInput() < getInputs().size()
             ? getInputs()[like.getInput()]
             : BlockArgument();
}

int32_t GraphOp::getSummedAxes(unsigned result) {
  BlockArgument like = getLikeInput(result);
  return like ? getBroadcastAxes()[like.getArgNumber()] : 0;
}

Type GraphOp::getDeclaredType(unsigned result) {
  if (Value input = getLikeInput(result))
    return typeOf(input).getElementType();
  Type type = cast<TypeAttr>(getDeclaredTypes()[result]).getValue();
  return isa<NoneType>(type) ? Type() : type;
}

BlockArgument GraphOp::getUpdatedInput(unsigned result) {
  auto update = getOutputs()[result].getDefiningOp<UpdateOp>();
  return update ? update.getUpdatedInput() : BlockArgument();
}

Type GraphOp::getResultElementType(unsigned result) {
  if (Type declared = getDeclaredType(result))
    return declared;
  if (Value input = getUpdatedInput(result))
    return typeOf(input).getElementType();
  Type computed = typeOf(getOutputs()[result]).getComputeType();
  return computed.isF32() ? AnyFloatType::get(getContext()) : computed;
}

BlockArgument GraphOp::insertInput(unsigned position, StringRef name, Type type,
                                   int32_t broadcastAxes, Location loc) {
  auto names = llvm::to_vector(getInputNames());
  names.insert(names.begin() + position, StringAttr::get(getContext(), name));
  setInputNamesAttr(ArrayAttr::get(getContext(), names));
  auto broadcasts = llvm::to_vector(getBroadcastAxes());
  broadcasts.insert(broadcasts.begin() + position, broadcastAxes);
  setBroadcastAxes(broadcasts);
  return getBlock().insertArgument(position, type, withNames(loc, {name}));
}

void GraphOp::setResults(ArrayRef<NamedResult> results) {
  auto collect = [&](auto field) {
    return llvm::map_to_vector(results, std::mem_fn(field));
  };
  Builder builder(getContext());
  setResultNamesAttr(builder.getStrArrayAttr(
      llvm::to_vector_of<StringRef>(collect(&NamedResult::name))));
  setDeclaredTypesAttr(
      builder.getTypeArrayAttr(collect(&NamedResult::declaredType)));
  getBlock().back().setOperands(collect(&NamedResult::value));
}

std::optional<std::set<std::string>> GraphOp::getFeatures() {
  auto names = (*this)->getAttrOfType<ArrayAttr>(featuresHint);
  if (!names)
    return std::nullopt;
  auto symbols = names.getAsValueRange<StringAttr>();
  return std::set<std::string>(symbols.begin(), symbols.end());
}

void GraphOp::setFeatures(const std::set<std::string> &symbols) {
  (*this)->setDiscardableAttr(
      featuresHint,
      Builder(*this).getStrArrayAttr(llvm::to_vector_of<StringRef>(symbols)));
}

LogicalResult checkSignatureLimits(Location loc, TypeRange inputs,
                                   size_t results) {
  constexpr size_t maxTensors = 4096, maxSymbols = 256;
  if (std::max(inputs.size(), results) > maxTensors)
    return emitError(loc) << "a graph has a limit of " << maxTensors
                          << " inputs, and as many results";
  std::set<std::string> symbols;
  for (Type input : inputs)
    for (const SizeExpr &size : cast<TensorType>(input).getShape())
      symbols.merge(size.symbols());
  if (symbols.size() > maxSymbols)
    return emitError(loc) << "a graph's inputs have a limit of " << maxSymbols
                          << " names of sizes";
  return success();
}

/// What the parser guarantees, and the generic form does not.
static LogicalResult verifyStructure(GraphOp graph) {
  Block &block = graph.getBlock();
  for (Operation &op : block)
    if (!isa<TensorOp, CallOp, ReturnOp>(op))
      return op.emitOpError("cannot be part of a graph");
  if (!llvm::all_of(block.getArgumentTypes(), llvm::IsaPred<TensorType>) ||
      graph.getInputNames().size() != block.getNumArguments() ||
      graph.getBroadcastAxes().size() != block.getNumArguments())
    return graph.emitOpError(
        "needs a tensor type, a name and broadcast axes for each input");
  size_t results = graph.getOutputs().size();
  if (results == 0 || graph.getResultNames().size() != results ||
      graph.getDeclaredTypes().size() != results)
    return graph.emitOpError("needs results, each with a name and a type");
  return checkSignatureLimits(graph.getLoc(), block.getArgumentTypes(),
                              results);
}

/// graph (C1)
static LogicalResult verifyNames(GraphOp graph) {
  llvm::StringSet<> names;
  for (ArrayAttr list : {graph.getInputNames(), graph.getResultNames()})
    for (StringRef name : list.getAsValueRange<StringAttr>())
      if (!names.insert(name).second)
        return emitError(graph.getLoc())
               << "the signature names '" << name << "' twice";
  return success();
}

/// graph (C2)
static LogicalResult verifySizes(GraphOp graph) {
  Shape sizes;
  for (Value input : graph.getInputs())
    llvm::append_range(sizes, shapeOf(input));
  NamedSizes determined = solveSizes(sizes, sizes);

  // graph (C8)
  if (Attribute hint = graph->getDiscardableAttr(featuresHint)) {
    auto isSize = [&](Attribute entry) {
      auto name = dyn_cast<StringAttr>(entry);
      return name && name != SizeExpr::leading &&
             determined.contains(name.str());
    };
    auto names = dyn_cast<ArrayAttr>(hint);
    if (!names || !llvm::all_of(names, isSize))
      return emitError(graph.getLoc())
             << "'features' must list names of the inputs' sizes, as in "
                "[\"D\", \"E\"]";
  }

  LogicalResult result = success();
  auto require = [&](Location loc, const SizeExpr &size) {
    for (const std::string &symbol : size.symbols())
      if (succeeded(result) && !determined.contains(symbol))
        result = emitError(loc) << "no input determines the size " << symbol;
  };
  for (Value input : graph.getInputs())
    for (const SizeExpr &size : shapeOf(input))
      require(input.getLoc(), size);
  for (Operation &op : graph.getBlock())
    forEachSize(&op, [&](const SizeExpr &size) { require(op.getLoc(), size); });
  return result;
}

/// graph (C3)
static LogicalResult verifyLeadingAxis(Location loc, Value tensor) {
  ArrayRef<SizeExpr> shape = shapeOf(tensor);
  if (!shape.empty() && llvm::is_contained(shape.drop_front(),
                                           SizeExpr::symbol(SizeExpr::leading)))
    return emitError(loc) << "'...' must be the first axis of an input or a "
                             "result, but "
                          << nameOf(tensor) << " is " << typeOf(tensor).str();
  return success();
}

static LogicalResult verifyResult(GraphOp graph, unsigned result) {
  Location loc = graph.getBlock().back().getLoc();
  Value value = graph.getOutputs()[result];
  Type declared = graph.getDeclaredType(result);
  if (!declared)
    return success();
  // graph (C4)
  TensorType stored = getTensorType(loc, declared, {});
  if (!stored)
    return failure();
  auto mismatch = [&] {
    return emitError(loc) << "'" << graph.getResultName(result)
                          << "' is declared as " << stored.str() << " but ";
  };
  if (stored.getComputeType() != typeOf(value).getComputeType())
    return mismatch() << "an element of " << nameOf(value) << " is "
                      << describeKind(typeOf(value).getElementType())
                      << "; cast it in a map";
  // graph (C7)
  Value like = graph.getLikeInput(result);
  if (like && shapeOf(like) != shapeOf(value))
    return emitError(loc) << "'" << graph.getResultName(result)
                          << "' is declared like " << nameOf(like)
                          << ", which is " << spellShape(shapeOf(like))
                          << ", but " << nameOf(value) << " is "
                          << spellShape(shapeOf(value));
  if (like && typeOf(like).getElementType().isInteger())
    return emitError(loc) << "'" << graph.getResultName(result)
                          << "' can only be like a float input";
  // graph (C5)
  Value input = graph.getUpdatedInput(result);
  if (input &&
      (typeOf(input).getElementType() != declared || (like && like != input)))
    return mismatch() << "it updates " << nameOf(input) << ", which is "
                      << typeOf(input).str();
  return success();
}

LogicalResult GraphOp::verifyRegions() {
  if (failed(verifyStructure(*this)) || failed(verifyNames(*this)) ||
      failed(verifySizes(*this)))
    return failure();
  for (Value input : getInputs())
    if (failed(verifyLeadingAxis(input.getLoc(), input)))
      return failure();
  for (auto [result, value] : llvm::enumerate(getOutputs()))
    if (failed(verifyLeadingAxis(getBlock().back().getLoc(), value)) ||
        failed(verifyResult(*this, result)))
      return failure();

  // update (C3)
  for (UpdateOp update : getBlock().getOps<UpdateOp>()) {
    auto input = dyn_cast<BlockArgument>(update.getTarget());
    if (input && input.getOwner() == &getBlock() &&
        getBroadcastAxes()[input.getArgNumber()])
      return mlir::emitError(update.getLoc())
             << nameOf(input) << " cannot be updated, since it may broadcast";
  }
  return success();
}

} // namespace attn::graph
