// The steps of `derive`.

#ifndef ATTN_AUTODIFF_MODES_H
#define ATTN_AUTODIFF_MODES_H

#include "Autodiff/Writer.h"

namespace attn::autodiff {

/// A tensor, and its gradient or its tangent.
using Seed = std::pair<mlir::Value, mlir::Value>;

/// Writes the gradients of `inputs`, given those of some values of `ops`. Null
/// stands for zeros.
llvm::SmallVector<mlir::Value> pullBack(OpWriter &writer,
                                        llvm::ArrayRef<mlir::Operation *> ops,
                                        llvm::ArrayRef<Seed> seeds,
                                        mlir::ValueRange inputs);

/// The same for the tangents of `outputs`, given those of some inputs.
llvm::SmallVector<mlir::Value>
pushForward(OpWriter &writer, llvm::ArrayRef<mlir::Operation *> ops,
            llvm::ArrayRef<Seed> seeds, mlir::ValueRange outputs);

/// The rules of both modes for the ops that take a maximum.
mlir::Value pullBackMax(OpWriter &writer, graph::ReduceOp op,
                        mlir::Value gradient);
mlir::Value pullBackMax(OpWriter &writer, graph::ScanOp op,
                        mlir::Value gradient);
mlir::Value pushForwardMax(OpWriter &writer, graph::ReduceOp op,
                           mlir::Value tangent);
mlir::Value pushForwardMax(OpWriter &writer, graph::ScanOp op,
                           mlir::Value tangent);

/// Makes the ops after `ops` compute each softmax's weights again, from its
/// scores and two numbers for each row. Every softmax must give those.
void recomputeWeights(OpWriter &writer, llvm::ArrayRef<mlir::Operation *> ops);

/// Gives the `ordered` hint to the contractions among ops that both halves of a
/// training pair have.
void orderRepeated(graph::GraphOp graph,
                   llvm::ArrayRef<mlir::Operation *> repeated);

} // namespace attn::autodiff

#endif // ATTN_AUTODIFF_MODES_H
