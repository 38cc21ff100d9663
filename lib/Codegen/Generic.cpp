#include "Codegen/Generic.h"

using namespace mlir;

namespace attn {

linalg::GenericOp beginGeneric(ImplicitLocOpBuilder &b) {
  auto op = linalg::GenericOp::create(b, TypeRange(), ValueRange(),
                                      ValueRange(), ArrayRef<AffineMap>(),
                                      ArrayRef<utils::IteratorType>());
  b.createBlock(&op.getRegion());
  return op;
}

void finishGeneric(linalg::GenericOp op, ValueRange inputs, ValueRange outputs,
                   ArrayRef<AffineMap> maps) {
  Builder b(op);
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
