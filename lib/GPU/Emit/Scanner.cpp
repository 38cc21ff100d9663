#include "GPU/Emit/Scanner.h"

#include "GPU/Emit/Instructions.h"

using namespace mlir;

namespace attn::gpu {

void TeamScanner::includePoint(const Bounds &bounds, Read read) {
  Thread point(&at);
  bounds.include(read(point));
}

void TeamScanner::includeTile(const Bounds &bounds, Value value, Read read) {
  // So many loads are in flight along the columns, and along the rows.
  constexpr int64_t abreast = 4, deep = 4;
  Emitter &b = at.b;
  bool isArea = at.body.isMatrix(value);
  const Strip &inner = at.body.varies(value, Role::Column) ? columns : rows;
  Expr lane = b.indexCast(laneNumber(b) % team, inner.group->size.getType());
  auto bind = [](Thread &point, const Strip &strip, const Expr &offset) {
    point.bind(*strip.group, strip.begin + min(offset, strip.count - 1));
  };
  b.forRange(0, isArea ? rows.count : 1, deep, [&](const Expr &row) {
    b.forRange(lane, inner.count, team * abreast, [&](const Expr &offset) {
      for (int64_t i = 0; i < (isArea ? deep : 1); ++i) {
        Thread line(&at);
        if (isArea)
          bind(line, rows, row + i);
        for (int64_t j = 0; j < abreast; ++j) {
          Thread point(&line);
          bind(point, inner, offset + j * team);
          bounds.include(read(point));
        }
      }
    });
  });
  bounds.low.store(b, combineLanes(bounds.low.load(b), team, min));
  bounds.high.store(b, combineLanes(bounds.high.load(b), team, max));
}

} // namespace attn::gpu
