// Rewrites of whole sweeps that suit them to tensor cores.

#include "Codegen/Passes.h"
#include "GPU/Form.h"
#include "GPU/Passes.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_PREPARE
#include "GPU/Passes.h.inc"

namespace {

/// A thread holds neighbouring columns, so they should be neighbours in memory.
void transposeIfStoresAlongRows(kernel::SweepOp sweep) {
  Body body(sweep);
  Block &block = body.getBody();
  auto liesAlongRows = [&](kernel::StoreOp store) {
    return !store.getIndices().empty() &&
           body.varies(store.getIndices().back(), Role::Row);
  };
  if (!block.getOps<kernel::AccumulateOp>().empty() ||
      llvm::none_of(block.getOps<kernel::StoreOp>(), liesAlongRows))
    return;
  SmallVector<Value> rows = body.withRole(Role::Row);
  for (Value axis : body.withRole(Role::Column))
    body.setRole(axis, Role::Row);
  for (Value axis : rows)
    body.setRole(axis, Role::Column);
  for (kernel::DotOp dot : block.getOps<kernel::DotOp>()) {
    Value row = dot.getRow();
    dot.getRowMutable().assign(dot.getColumn());
    dot.getColumnMutable().assign(row);
  }
  sweep.removeFewRowsAttr();
}

/// `dot(x * c, y)` becomes `dot(x, y) * c` if that leaves x as it was loaded:
/// it then needs neither arithmetic nor rounding.
void scaleProductsInstead(kernel::SweepOp sweep) {
  Body body(sweep);
  for (kernel::DotOp dot : body.getBody().getOps<kernel::DotOp>())
    for (OpOperand &operand : dot->getOpOperands().take_front(2)) {
      auto product = operand.get().getDefiningOp<arith::MulFOp>();
      for (int side = 0; product && side < 2; ++side) {
        Value loaded = product->getOperand(side),
              scale = product->getOperand(1 - side);
        if (body.varies(scale, Role::Depth) ||
            !isa_and_nonnull<kernel::LoadOp, arith::ExtFOp, arith::SIToFPOp,
                             arith::UIToFPOp>(loaded.getDefiningOp()))
          continue;
        operand.set(loaded);
        Emitter b(dot.getLoc(), dot->getNextNode());
        auto scaled = arith::MulFOp::create(b, dot, scale);
        dot.getResult().replaceAllUsesExcept(scaled, scaled);
        if (product.use_empty())
          product.erase();
        break;
      }
    }
}

/// Scores that end up in 16 bits need no more than one instruction's accuracy,
/// and their constant factors can be multiplied together first.
void approximateScores(kernel::SweepOp sweep) {
  Body body(sweep);
  auto isLine = [&](Value value) {
    return !body.varies(value, Role::Column) &&
           !body.uses<kernel::DotOp>(value);
  };
  for (Operation &op : llvm::make_early_inc_range(body.getBody())) {
    if (!isa<arith::DivFOp, arith::MulFOp, math::TanhOp>(op) ||
        !op.getResult(0).getType().isF32() ||
        !body.varies(op.getResult(0), Role::Column) ||
        !body.uses<kernel::DotOp>(op.getResult(0)))
      continue;
    Emitter b(op.getLoc(), &op);
    if (op.getNumOperands() == 1 || !isLine(op.getOperand(1))) {
      if (!isa<arith::MulFOp>(op))
        op.setAttr("fastmath", arith::FastMathFlagsAttr::get(
                                   b.getContext(), arith::FastMathFlags::afn));
      continue;
    }
    Expr score = b(op.getOperand(0)), factor = b(op.getOperand(1));
    if (isa<arith::DivFOp>(op))
      factor = 1.0 / factor;
    if (auto inner = op.getOperand(0).getDefiningOp<arith::MulFOp>();
        inner && isLine(inner.getRhs())) {
      score = b(inner.getLhs());
      factor = factor * b(inner.getRhs());
    }
    op.replaceAllUsesWith(ValueRange((score * factor).getValue()));
  }
}

/// Memory for each piece of an operand.
struct Packed {
  void store(Emitter &b, const Expr &value, ValueRange indices,
             Value guard) const {
    Type type = getElementTypeOrSelf(memrefs[0]);
    for (auto [piece, memref] :
         llvm::zip(splitIntoPieces(value, type, std::ssize(memrefs),
                                   /*keepsInfinity=*/true),
                   memrefs))
      kernel::StoreOp::create(b, piece.getValue(), memref, indices, guard);
  }

  Value load(Emitter &b, ValueRange indices, Value guard) const {
    Value sum;
    for (Value memref : memrefs) {
      Value piece = arith::ExtFOp::create(
          b, b.getF32Type(),
          kernel::LoadOp::create(b, getElementTypeOrSelf(memref), memref,
                                 indices, guard)
              .getResult());
      if (sum) {
        piece = arith::AddFOp::create(b, sum, piece);
        piece.getDefiningOp()->setAttr(piecesName, b.getUnitAttr());
      }
      sum = piece;
    }
    return sum;
  }

  SmallVector<Value, 3> memrefs;
};

bool feedsTensorCores(OpOperand &use) {
  auto consumer = dyn_cast<kernel::AccumulateOp>(use.getOwner());
  return isa<kernel::DotOp>(use.getOwner()) ||
         (consumer && consumer.getValue() == use.get() &&
          use.getOperandNumber() + 1 == consumer->getNumOperands());
}

/// A temporary that only tensor cores read is rounded when it is written.
void storeInPieces(memref::AllocOp alloc) {
  auto suits = [](Operation *user) {
    return isa<kernel::StoreOp>(user) ||
           (isa<kernel::LoadOp>(user) &&
            llvm::all_of(user->getUses(), feedsTensorCores));
  };
  if (!alloc.getType().getElementType().isF32() ||
      !llvm::all_of(alloc->getUsers(), suits))
    return;
  Emitter b(alloc.getLoc(), alloc);
  Packed packed;
  for (int64_t i = 0; i < getPrecision(alloc); ++i)
    packed.memrefs.push_back(memref::AllocOp::create(
        b, cast<MemRefType>(alloc.getType().clone(b.getBF16Type())),
        alloc.getDynamicSizes()));
  for (Operation *user : llvm::to_vector(alloc->getUsers())) {
    Access access(user);
    b.setInsertionPoint(user);
    if (access.stored)
      packed.store(b, b(access.stored), access.indices, access.guard);
    else
      user->getResult(0).replaceAllUsesWith(
          packed.load(b, access.indices, access.guard));
    user->erase();
  }
  alloc.erase();
}

/// Whether an operand has no more elements than some tensor that it reads.
bool isNoLargerThanItsSource(const Body &body, Value operand) {
  auto isPlain = [&](Value index) {
    bool plain = true;
    // A flattened index is a product plus an axis. Sums of axes repeat.
    body.walkBack(index, [&](Value part) {
      Operation *op = part.getDefiningOp();
      if (isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op))
        plain &= llvm::any_of(op->getOperands(), [&](Value term) {
          return !body.of(term) || term.getDefiningOp<arith::MulIOp>();
        });
      else if (op && body.of(part))
        plain &= isa<arith::MulIOp, arith::IndexCastOp>(op);
      return plain;
    });
    return plain;
  };
  return llvm::any_of(loadsBehind(body, operand), [&](kernel::LoadOp load) {
    return body.of(load) == body.of(operand) &&
           llvm::all_of(load.getIndices(), isPlain);
  });
}

/// Has a loop ahead of the sweep store an operand, and gives what reads it.
Value pack(const Form &form, const Operand &operand, Operation *reader) {
  const Body &body = form.body;
  auto axes = llvm::to_vector(
      llvm::concat<const Value>(ArrayRef<Value>(body.withRole(Role::Batch)),
                                form.repeats, operand.lines));
  llvm::erase_if(axes, [&](Value axis) {
    return !(body.of(operand.value) & body.of(axis));
  });
  axes.append(operand.features);

  Emitter b(form.op->getLoc(), form.op);
  auto extents =
      llvm::map_to_vector(axes, [&](Value x) { return body.getExtent(x); });
  auto shape = llvm::map_to_vector(
      extents, [](Value x) { return getAsOpFoldResult(x); });
  shape.back() = getAsOpFoldResult(b.value(roundUp(b(extents.back()), 8)));
  Packed packed;
  for (int64_t i = 0; i < operand.pieces; ++i) {
    auto alloc = memref::AllocOp::create(b, shape, operand.type);
    alloc->setAttr(alignedName, b.getUnitAttr());
    packed.memrefs.push_back(alloc);
  }

  auto loop = kernel::LoopOp::create(b, ValueRange(), ArrayRef<int32_t>());
  loop->setAttr(packsName, b.getUnitAttr());
  b.createBlock(&loop.getRegion());
  kernel::Axes own(loop);
  Evaluator at(b, body);
  for (auto [axis, extent] : llvm::zip(axes, extents))
    at.assume(axis, b(own.add(Role::Batch, extent, axis.getLoc())));
  packed.store(b, at[operand.value], loop.getBody()->getArguments(), {});

  b.setInsertionPoint(reader);
  return packed.load(b, axes, {});
}

/// Each block of rows would compute the column operands again, and could not
/// fetch them ahead. A producer can only copy, so rows may need it too.
void packOperands(kernel::SweepOp sweep) {
  Form form(sweep);
  if (form.consumers.empty() || sweep.getFewRows())
    return;
  auto getPacked = [&](const Operand &operand, Operation *reader) {
    bool gains = operand.copies.empty() && !operand.features.empty() &&
                 isNoLargerThanItsSource(form.body, operand.value);
    return gains ? pack(form, operand, reader) : operand.value;
  };
  for (Form::Dot &dot : form.dots) {
    dot.op.getColumnMutable().assign(getPacked(dot.column, dot.op));
    if (dot.row.pieces == 1)
      dot.op.getRowMutable().assign(getPacked(dot.row, dot.op));
  }
  for (Form::Consumer &consumer : form.consumers)
    if (consumer.values.value)
      consumer.op.getValueMutable().assign(
          getPacked(consumer.values, consumer.op));
}

/// Whether a sum with weights of either sign is kept for later kernels. They
/// may cancel it down to its rounding errors, as the gradient of a bias does.
bool keepsSignedSum(kernel::SweepOp sweep) {
  Body body(sweep);
  return llvm::any_of(
      body.getBody().getOps<kernel::StoreOp>(), [&](kernel::StoreOp store) {
        return store.getMemref().getDefiningOp<memref::AllocOp>() &&
               llvm::any_of(body.findAccumulates(store),
                            [](kernel::AccumulateOp sum) {
                              return sum.getValue() &&
                                     sum.getCombiner() == kernel::Combiner::Sum;
                            });
      });
}

struct PreparePass : impl::PrepareBase<PreparePass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    auto sweeps = llvm::to_vector(function.getOps<kernel::SweepOp>());
    if (llvm::any_of(sweeps, keepsSignedSum) && getPrecision(sweeps[0]) == 1)
      function->setAttr(precisionName, Builder(function).getI64IntegerAttr(2));
    for (kernel::SweepOp sweep : sweeps) {
      transposeIfStoresAlongRows(sweep);
      scaleProductsInstead(sweep);
      if (getPrecision(sweep) < fullPrecision)
        approximateScores(sweep);
    }
    llvm::for_each(llvm::to_vector(function.getOps<memref::AllocOp>()),
                   storeInPieces);
    llvm::for_each(sweeps, packOperands);
  }
};

} // namespace
} // namespace attn::gpu
