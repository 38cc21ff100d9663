#include "GPU/Sweep/Sweep.h"

using namespace mlir;

namespace attn::gpu {

Expr countParts(const GridSweep &sweep, const Expr &blocks) {
  Emitter &b = sweep.b;
  const GPUTiles &tiles = sweep.tiles;
  Type index = b.getIndexType();
  Expr most =
      b.indexCast(sweep.repeats.size * sweep.columns.size, index) / tiles.part;
  if ((most <= 1).is(true))
    return b.constant(1, index);
  Expr room = b(kernel::WorkersOp::create(b)) * (tiles.residents * tiles.waves);
  return max(min(room / max(b.indexCast(blocks, index), 1), most), 1);
}

void askForParts(Form &form) {
  Emitter b(form.op.getLoc(), form.op);
  GridSweep sweep(b, form, GPUTiles::read(form.op));
  Expr count;
  if (form.hasProducts()) {
    count = countParts(sweep, BlockTask::count(sweep));
  } else {
    // A longer running sum would lose its small terms.
    constexpr int64_t longestSum = 4096;
    int64_t team = sweep.tiles.team;
    Expr threads = sweep.batch.size * sweep.rows.size * team;
    count = countParts(sweep, ceilDiv(threads, sweep.tiles.warps * warpSize));
    count = max(count, ceilDiv(sweep.columns.size, team * longestSum));
  }
  form.program.walk.getPartsMutable().assign(b.value(count));
}

void forEachOutput(
    const GridSweep &sweep,
    function_ref<void(const tile::Reduction *, ArrayRef<Operation *>)> write) {
  const tile::TileProgram &program = sweep.form.program;
  auto writeAll = [&](SmallVector<Operation *> tile::Output::*stores) {
    for (const tile::Output &output : program.outputs)
      if (!(output.*stores).empty())
        write(output.wide, output.*stores);
  };
  sweep.b.ifThen(
      sweep.b.orTrue(program.isWhole),
      [&] { writeAll(&tile::Output::ofWhole); },
      [&] { writeAll(&tile::Output::ofPart); });
}

} // namespace attn::gpu
