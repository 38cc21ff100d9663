// What a graph asks of its callers.

#include "Graph/GraphOps.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace attn::graph {

void forEachSize(Operation *op, function_ref<void(const SizeExpr &)> visit) {
  llvm::TypeSwitch<Operation *>(op)
      .Case<EinsumOp, RearrangeOp>([&](auto indexed) {
        for (const IndexSpace::Label &label : indexed.getIndexSpace().labels)
          visit(label.size);
      })
      .Case([&](SliceOp slice) {
        visit(slice.getStart());
        visit(shapeOf(slice.getInput())[slice.getAxis()] - slice.getStop());
      })
      .Case([&](PadOp pad) {
        visit(pad.getBefore());
        visit(pad.getAfter());
      });
  op->walk([&](SizeOp size) { visit(size.getSize()); });
  for (Value result : op->getResults())
    llvm::for_each(shapeOf(result), visit);
}

/// Whether `size` is an extent whatever its symbols are.
static bool isAlwaysAnExtent(const SizeExpr &size) {
  auto isSymbol = [](const SizeExpr::Atom &atom) {
    return atom.function == SizeExpr::Function::Symbol;
  };
  return size.isNeverNegative() && size.getDivisor() == SizeExpr::Term() &&
         llvm::all_of(size.getTerms(), [&](const SizeExpr::Term &term) {
           return llvm::all_of(term.factors, isSymbol);
         });
}

static std::vector<Signature::Requirement> getRequirements(GraphOp graph) {
  std::vector<Signature::Requirement> requirements;
  llvm::StringSet<> seen;
  for (Operation &op : graph.getBlock())
    forEachSize(&op, [&](const SizeExpr &size) {
      if (!isAlwaysAnExtent(size) && seen.insert(size.str()).second)
        requirements.push_back({size, "the " +
                                          op.getName().stripDialect().str() +
                                          " " + nameOf(op.getResult(0))});
    });
  return requirements;
}

static Signature::Parameter getParameter(StringRef name, Type elementType,
                                         Value tensor) {
  Signature::Parameter parameter{name.str(), getDType(elementType), {}};
  parameter.isReal = isa<RealType>(elementType);
  for (const SizeExpr &size : shapeOf(tensor))
    parameter.axes.push_back({size});
  return parameter;
}

Signature getSignature(GraphOp graph) {
  Signature signature;
  signature.name = graph.getName();
  llvm::StringSet<> symbols;
  for (auto [i, value] : llvm::enumerate(graph.getInputs())) {
    Signature::Parameter &input = signature.inputs.emplace_back(getParameter(
        graph.getInputName(i), typeOf(value).getElementType(), value));
    for (auto [position, axis] : llvm::enumerate(input.axes)) {
      axis.mayBroadcast = graph.mayBroadcast(i, position);
      for (const std::string &symbol : axis.size.symbols())
        if (symbols.insert(symbol).second)
          signature.sizes.push_back(symbol);
    }
  }
  for (auto [i, value] : llvm::enumerate(graph.getOutputs())) {
    signature.results.push_back(getParameter(
        graph.getResultName(i), graph.getResultElementType(i), value));
    if (BlockArgument input = graph.getUpdatedInput(i))
      signature.results.back().updates = input.getArgNumber();
    if (BlockArgument input = graph.getLikeInput(i)) {
      signature.results.back().like = input.getArgNumber();
      signature.results.back().axes =
          signature.inputs[input.getArgNumber()].axes;
    }
  }
  signature.requirements = getRequirements(graph);
  return signature;
}

} // namespace attn::graph
