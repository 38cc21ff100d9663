#include "Inspect.h"

#include "DSL/Site.h"
#include "Runtime/Fail.h"
#include "Runtime/Headroom.h"
#include "Simplify/Passes.h"

#include "mlir/Parser/Parser.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace attn::graph;

namespace attn::python {

bool isBoolean(const dsl::Value &value) {
  using Kind = dsl::Node::Kind;
  const dsl::Node &node = value.getNode();
  if (node.tensor)
    return typeOf(node.tensor).getComputeType().isInteger(1);
  if (node.kind == Kind::Literal)
    return std::holds_alternative<bool>(node.number);
  if (node.kind == Kind::Tensor || node.kind == Kind::Element)
    return isBoolean(node.operands[0]);
  if (node.spelling == "if")
    return isBoolean(node.operands[1]) && isBoolean(node.operands[2]);
  return llvm::is_contained<llvm::StringRef>(
      {"==", "<>", "<", "<=", ">", ">=", "not", "and", "or"}, node.spelling);
}

namespace {

/// Repeats a graph's masks on tensors of ones.
class MaskTracer {
public:
  explicit MaskTracer(GraphOp graph) : builder(&graph.getBlock().back()) {
    for (mlir::Operation *op : llvm::to_vector(
             llvm::make_pointer_range(graph.getBlock().without_terminator())))
      visit(op);
  }

  /// The end of each chain, and the name of its last mask.
  llvm::MapVector<mlir::Value, std::string> ends;

private:
  void visit(mlir::Operation *op) {
    mlir::Value result = op->getResult(0);
    if (!typeOf(result).getComputeType().isF32())
      return;
    if (auto mask = llvm::dyn_cast<MaskOp>(op)) {
      mlir::Value before = shadows.lookup(mask.getInput());
      auto copy =
          llvm::cast<MaskOp>(repeat(op, before ? before : makeOnes(mask)));
      copy.getFill().getBlocks().clear();
      ends[copy] = nameOf(result).substr(1);
    } else if (llvm::isa<RearrangeOp>(op)) {
      // Calls wrap their arguments in these.
      if (mlir::Value before = shadows.lookup(op->getOperand(0))) {
        std::string name = ends.lookup(before);
        mlir::Value moved = repeat(op, before)->getResult(0);
        if (llvm::none_of(result.getUsers(), llvm::IsaPred<EinsumOp>))
          ends[moved] = name;
        else
          ends[before] = name;
      }
    } else if (llvm::isa<MapOp>(op)) {
      for (mlir::Value read : getReadTensors(op))
        if (mlir::Value shadow = shadows.lookup(read);
            shadow && shapeOf(read) == shapeOf(result))
          shadows[result] = shadow;
    }
  }

  mlir::Operation *repeat(mlir::Operation *op, mlir::Value input) {
    mlir::Operation *copy = builder.clone(*op);
    copy->setOperand(0, input);
    ends.erase(input);
    shadows[op->getResult(0)] = copy->getResult(0);
    return copy;
  }

  mlir::Value makeOnes(MaskOp like) {
    return *GraphBuilder(builder, like.getLoc()).map(shapeOf(like), 1.0);
  }

  mlir::OpBuilder builder;
  llvm::DenseMap<mlir::Value, mlir::Value> shadows;
};

} // namespace

std::string isolateMasks(std::string_view spec) {
  Headroom headroom = Headroom::forSpec(spec);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<GraphDialect>();
  auto module = mlir::parseSourceString<mlir::ModuleOp>(spec, &context);
  if (!module || failed(inlineCalls(*module)))
    fail("the spec is not valid");
  GraphOp graph = getEntry(*module);
  simplify(graph);

  MaskTracer tracer(graph);
  if (tracer.ends.empty())
    fail("@{} has no mask", graph.getName().str());
  llvm::SmallVector<NamedResult> masks;
  for (auto [mask, name] : tracer.ends) {
    std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
    // The number keeps it apart from the inputs and the other masks.
    masks.push_back({fmt::format("mask{}_{}", masks.size(), name),
                     mlir::Float16Type::get(&context), mask});
  }
  graph.setResults(masks);
  simplify(graph);

  std::string text;
  llvm::raw_string_ostream stream(text);
  graph->print(stream, mlir::OpPrintingFlags().assumeVerified());
  return text;
}

} // namespace attn::python
