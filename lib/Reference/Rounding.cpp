#include "Reference/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace attn::reference {

static DType coarser(DType a, DType b) {
  for (DType type : {DType::BF16, DType::F16, DType::F32})
    if (a == type || b == type)
      return type;
  return DType::F64;
}

namespace {

/// The coarsest types that a tensor is computed from.
struct Sources {
  DType inputs = DType::F64;
  /// Empty if it comes from no einsum.
  std::optional<DType> factors = std::nullopt;
  DType roundings = DType::F64;

  DType getData() const { return factors.value_or(inputs); }
  void add(const Sources &other) {
    inputs = coarser(inputs, other.inputs);
    roundings = coarser(roundings, other.roundings);
    if (other.factors)
      factors = coarser(factors.value_or(DType::F64), *other.factors);
  }
};

} // namespace

std::vector<DType> Interpreter::findCoarsestTypes() {
  DenseMap<Value, Sources> known;
  // An f64 call reads every input exactly, and has no narrower products.
  if (frame.getRealType() != DType::F64)
    for (BlockArgument input : graph.getInputs())
      known[input].inputs = frame.getStorage(input.getArgNumber());

  for (Operation &op : graph.getBlock().without_terminator()) {
    Sources sources;
    for (Value read : graph::getReadTensors(&op)) {
      Sources its = known.lookup(read);
      if (isa<graph::EinsumOp>(op))
        its.factors = its.getData();
      sources.add(its);
    }
    op.walk([&](arith::TruncFOp cast) {
      sources.add({.roundings = frame.getPrecision(cast.getType())});
    });
    op.walk([&](graph::ToF32Op) { sources.add({.roundings = DType::F32}); });
    if (auto update = dyn_cast<graph::UpdateOp>(op))
      if (BlockArgument input = update.getUpdatedInput())
        sources.add({.roundings = frame.getStorage(input.getArgNumber())});
    for (Value result : op.getResults())
      known[result] = sources;
  }

  std::vector<DType> types;
  for (auto [number, output] : llvm::enumerate(graph.getOutputs())) {
    Sources sources = known.lookup(output);
    sources.add({.roundings = frame.getRealType()});
    types.push_back(coarser(frame.getStorage(graph.getInputs().size() + number),
                            coarser(sources.getData(), sources.roundings)));
  }
  return types;
}

} // namespace attn::reference
