#include "Codegen/Generic.h"

using namespace mlir;

namespace attn {

GenericBuilder::GenericBuilder(Emitter &b)
    : op(linalg::GenericOp::create(b, TypeRange(), ValueRange(), ValueRange(),
                                   ArrayRef<AffineMap>(),
                                   ArrayRef<utils::IteratorType>())),
      b(b) {
  b.createBlock(&op.getRegion());
}

Expr GenericBuilder::read(Type element) {
  unsigned inputs = op.getBody()->getNumArguments() - yielded.size();
  return b(op.getBody()->insertArgument(inputs, element, b.getLoc()));
}

void GenericBuilder::update(Type element, function_ref<Expr(Expr)> change) {
  Value before = op.getBody()->addArgument(element, b.getLoc());
  size_t number = yielded.size();
  yielded.emplace_back();
  Value after = b.value(change(b(before)), element);
  yielded[number] = after;
}

void GenericBuilder::finish(ValueRange inputs, ValueRange outputs,
                            ArrayRef<AffineMap> maps) {
  b.setInsertionPointToEnd(op.getBody());
  linalg::YieldOp::create(b, yielded);
  b.setInsertionPointAfter(op);
  op.getInputsMutable().assign(inputs);
  op.getOutputsMutable().assign(outputs);
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  SmallVector<Attribute> iterators;
  for (unsigned loop : llvm::seq(maps.empty() ? 0 : maps[0].getNumDims())) {
    bool parallel =
        llvm::all_of(maps.take_back(outputs.size()), [&](AffineMap map) {
          return llvm::is_contained(map.getResults(), b.getAffineDimExpr(loop));
        });
    iterators.push_back(linalg::IteratorTypeAttr::get(
        b.getContext(), parallel ? utils::IteratorType::parallel
                                 : utils::IteratorType::reduction));
  }
  op.setIteratorTypesAttr(b.getArrayAttr(iterators));
}

} // namespace attn
