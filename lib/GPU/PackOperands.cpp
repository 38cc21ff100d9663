#include "GPU/Analysis/Form.h"
#include "GPU/Passes.h"

using namespace mlir;

namespace attn::gpu {

#define GEN_PASS_DEF_PACKOPERANDS
#include "GPU/Passes.h.inc"

namespace {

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

/// Whether an operand has no more elements than some tensor that it reads.
bool isNoLargerThanItsSource(const Body &body, Value operand) {
  // A flattened index is a product plus an axis. Sums of axes repeat.
  auto mayRepeat = [&](Value part) {
    Operation *op = part.getDefiningOp();
    if (isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op))
      return llvm::all_of(op->getOperands(), [&](Value term) {
        return body.of(term) && !term.getDefiningOp<arith::MulIOp>();
      });
    return op && body.of(part) && !isa<arith::MulIOp, arith::IndexCastOp>(op);
  };
  return llvm::any_of(loadsBehind(body, operand), [&](kernel::LoadOp load) {
    return body.of(load) == body.of(operand) &&
           !body.anyBehind(load.getIndices(), mayRepeat);
  });
}

/// Has a loop ahead of the sweep store an operand, and gives what reads it.
Value pack(const Form &form, const TileOperand &operand, Operation *reader) {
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
  auto shape = getAsOpFoldResult(extents);
  shape.back() = b.fold(roundUp(b(extents.back()), chunk));
  Packed packed;
  for (int64_t i = 0; i < operand.pieces; ++i) {
    auto alloc = memref::AllocOp::create(b, shape, operand.type);
    alloc->setAttr(alignedName, b.getUnitAttr());
    packed.memrefs.push_back(alloc);
  }

  auto loop = kernel::LoopOp::create(b, ValueRange(), ArrayRef<int32_t>());
  loop->setAttr(packsName, b.getUnitAttr());
  b.createBlock(&loop.getRegion());
  kernel::AxisInfo own(loop);
  Evaluator at(b, body);
  for (auto [axis, extent] : llvm::zip(axes, extents))
    at.assume(axis, b(own.add(Role::Batch, extent, axis.getLoc())));
  packed.store(b, at[operand.value], loop.getBody()->getArguments(), {});

  b.setInsertionPoint(reader);
  return packed.load(b, axes, {});
}

} // namespace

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
  int64_t pieces = getPrecision(alloc);
  for (Operation *load : alloc->getUsers())
    for (Operation *user : load->getUsers())
      if (auto dot = dyn_cast<kernel::DotOp>(user))
        pieces = std::max(pieces, getPrecision(dot, dot.getPrecisionAttr()));
  Packed packed;
  for (int64_t i = 0; i < pieces; ++i)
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

static void packOperands(kernel::SweepOp sweep) {
  Form form(sweep);
  if (!form.accumulates() || sweep.getFewRows())
    return;
  auto replace = [&](OpOperand &use, const TileOperand &operand) {
    if (operand.copies.empty() && !operand.features.empty() &&
        isNoLargerThanItsSource(form.body, operand.value))
      use.set(pack(form, operand, use.getOwner()));
  };
  for (Form::DotProduct &dot : form.dots) {
    replace(dot.op.getRhsMutable(), dot.column);
    // A producer can only copy, so rows may need it too.
    if (dot.row.pieces == 1)
      replace(dot.op.getLhsMutable(), dot.row);
  }
  for (Form::Consumer &consumer : form.consumers)
    replace(consumer.sum->contraction.getRhsMutable(), consumer.values);
}

namespace {

struct PackOperandsPass : impl::PackOperandsBase<PackOperandsPass> {
  void runOnOperation() override {
    for (kernel::SweepOp sweep :
         kernel::getKernels<kernel::SweepOp>(getOperation())) {
      if (failed(tile::checkSumsColumns(sweep)))
        return signalPassFailure();
      packOperands(sweep);
    }
  }
};

} // namespace
} // namespace attn::gpu
