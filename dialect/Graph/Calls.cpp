#include "Graph/Calls.h"

#include "Graph/GraphOps.h"

using namespace mlir;

namespace attn::graph {

Callee Callee::of(GraphOp graph) {
  return {graph.getSymNameAttr(), graph.getInputNames(),
          graph.getBroadcastAxesAttr(),
          llvm::to_vector(graph.getBlock().getArgumentTypes()),
          llvm::to_vector(graph.getOutputs().getTypes())};
}

//===----------------------------------------------------------------------===//
// CallBinding
//===----------------------------------------------------------------------===//

namespace {

/// An argument beside the input that it is passed as.
struct PassedTensor {
  Value value;
  TensorType formal;
  int32_t broadcastAxes;

  bool mayBroadcast(size_t axis) const { return broadcastAxes >> axis & 1; }
  /// The number of axes that are not `...`.
  size_t getNamedRank() const {
    return formal.getRank() - formal.hasLeadingAxis();
  }
  ArrayRef<SizeExpr> getLeadingAxes() const {
    return shapeOf(value).drop_back(getNamedRank());
  }
  bool hasMatchingRank() const {
    size_t rank = shapeOf(value).size();
    return formal.hasLeadingAxis() ? rank >= getNamedRank()
                                   : rank == getNamedRank();
  }
  /// Whether the value has the shape `expected`, or may broadcast to it.
  bool fits(ArrayRef<SizeExpr> expected) const;
};

} // namespace

bool PassedTensor::fits(ArrayRef<SizeExpr> expected) const {
  ArrayRef<SizeExpr> actual = shapeOf(value);
  if (actual.size() != expected.size() && !mayBroadcast(0))
    return false;
  size_t axis = formal.getRank() - 1;
  for (auto [a, b] :
       llvm::zip(llvm::reverse(actual), llvm::reverse(expected))) {
    if (a != b && !(a == 1 && mayBroadcast(axis)))
      return false;
    axis -= axis > 0;
  }
  return true;
}

/// Joins the leading axes of all arguments by NumPy's rule.
static Shape joinLeadingAxes(ArrayRef<PassedTensor> arguments) {
  Shape joined;
  for (const PassedTensor &argument : arguments) {
    ArrayRef<SizeExpr> axes = argument.getLeadingAxes();
    if (axes.size() > joined.size())
      joined.insert(joined.begin(), axes.size() - joined.size(), 1);
    for (auto [size, given] :
         llvm::zip(llvm::reverse(joined), llvm::reverse(axes)))
      if (size == 1)
        size = given;
  }
  return joined;
}

static NamedSizes solveCalleeSizes(ArrayRef<PassedTensor> arguments,
                                   const SizeExpr &leading) {
  Shape formal{SizeExpr::symbol(SizeExpr::leading)}, actual{leading};
  // An axis that broadcasts gives its size only if no other does.
  for (bool broadcasting : {false, true}) {
    for (const PassedTensor &argument : arguments) {
      size_t rank = argument.formal.getRank();
      for (size_t back = 1; back <= argument.getNamedRank(); ++back) {
        const SizeExpr &size = *(shapeOf(argument.value).end() - back);
        if (broadcasting != (size == 1 && argument.mayBroadcast(rank - back)))
          continue;
        formal.push_back(argument.formal.getShape()[rank - back]);
        actual.push_back(size);
      }
    }
  }
  return solveSizes(formal, actual);
}

Shape CallBinding::getCallerShape(Type type) const {
  auto tensor = cast<TensorType>(type);
  Shape shape = tensor.hasLeadingAxis() ? leadingAxes : Shape();
  llvm::append_range(
      shape,
      substitute(tensor.getShape().drop_front(tensor.hasLeadingAxis()), sizes));
  return shape;
}

FailureOr<CallBinding> CallBinding::bind(Location loc, const Callee &callee,
                                         ValueRange values) {
  // call (C2)
  if (values.size() != callee.inputTypes.size())
    return emitError(loc) << "@" << callee.name.getValue() << " takes "
                          << countOf(callee.inputTypes.size(), "input",
                                     "inputs")
                          << ", not " << values.size();
  auto mismatch = [&](size_t i, StringRef expected) {
    return emitError(loc) << "@" << callee.name.getValue() << " needs %"
                          << cast<StringAttr>(callee.inputNames[i]).getValue()
                          << " to be " << expected << ", but "
                          << nameOf(values[i]) << " is "
                          << typeOf(values[i]).str();
  };
  SmallVector<PassedTensor> arguments;
  for (auto [i, value, type] : llvm::enumerate(values, callee.inputTypes)) {
    auto formal = cast<TensorType>(type);
    arguments.push_back({value, formal, callee.broadcastAxes[i]});
    if (!arguments.back().hasMatchingRank() ||
        formal.getComputeType() != typeOf(value).getComputeType())
      return mismatch(i, formal.str());
  }

  // call (C3)
  CallBinding binding;
  binding.leadingAxes = joinLeadingAxes(arguments);
  binding.sizes =
      solveCalleeSizes(arguments, llvm::product_of(binding.leadingAxes));
  for (auto [i, argument] : llvm::enumerate(arguments)) {
    for (const SizeExpr &size : argument.formal.getShape())
      for (const std::string &symbol : size.symbols())
        if (!binding.sizes.contains(symbol) ||
            whyNotAnExtent(binding.sizes[symbol]))
          return mismatch(i, argument.formal.str());
    Shape expected = binding.getCallerShape(argument.formal);
    if (!argument.fits(expected))
      return mismatch(i, spellShape(expected) + " here");
  }

  for (Type type : callee.resultTypes) {
    binding.resultTypes.push_back(
        getTensorType(loc, cast<TensorType>(type).getComputeType(),
                      binding.getCallerShape(type)));
    if (!binding.resultTypes.back())
      return failure();
  }
  return binding;
}

//===----------------------------------------------------------------------===//
// Finding the callee
//===----------------------------------------------------------------------===//

static std::string getFileName(Location loc) {
  auto file = loc->findInstanceOf<FileLineColLoc>();
  return file ? file.getFilename().str() : "";
}

/// call (C1)
static InFlightDiagnostic emitUnknownGraph(Location loc, StringRef name) {
  return emitError(loc) << "no graph @" << name
                        << " is defined or imported above this one";
}

void DeclaredGraphs::declare(Location where, Callee callee) {
  std::scoped_lock lock(mutex);
  StringRef name = callee.name;
  files[getFileName(where)][name] = std::move(callee);
}

FailureOr<Callee> DeclaredGraphs::lookup(Location where, StringRef name) {
  std::scoped_lock lock(mutex);
  std::map<StringRef, Callee> &graphs = files[getFileName(where)];
  if (graphs.contains(name))
    return graphs[name];
  if (StringRef library = findLibraryOf(name); !library.empty())
    return emitUnknownGraph(where, name)
           << "; put 'attn.import \"" << library << "\"' at the top";
  SmallVector<std::string> known;
  for (StringRef other : llvm::make_first_range(graphs))
    known.push_back("@" + other.str());
  return emitUnknownGraph(where, name) << suggest("@" + name.str(), known);
}

GraphOp CallOp::findCallee(SymbolTableCollection &symbols) {
  Operation *caller = (*this)->getParentOp();
  Operation *file = caller->getParentOp();
  StringAttr name = getCalleeAttr().getAttr();
  // The nearest definition above wins, so a graph may share its name with one
  // that it imports and calls.
  auto found = symbols.lookupSymbolIn<GraphOp>(file, name);
  if (found && !found->isBeforeInBlock(caller))
    found = nullptr;
  for (Operation *op = caller; op && op != found; op = op->getPrevNode())
    if (isa<ImportOp>(op))
      if (auto imported = symbols.lookupSymbolIn<GraphOp>(op, name))
        return imported;
  return found;
}

LogicalResult CallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  GraphOp callee = findCallee(symbols);
  if (!callee)
    return emitUnknownGraph(getLoc(), getCallee());
  FailureOr<CallBinding> binding =
      CallBinding::bind(getLoc(), Callee::of(callee), getInputs());
  if (failed(binding))
    return failure();
  if (!llvm::equal(binding->resultTypes, getResultTypes()))
    return emitOpError("must have the result types ") << binding->resultTypes;
  return success();
}

} // namespace attn::graph
