#include "CPU/Tiles.h"

using namespace mlir;

namespace attn::cpu {

ArrayRef<Tiles::Field> Tiles::getFields() {
  static constexpr Field fields[] = {{"lanes", &Tiles::lanes},
                                     {"accumulators", &Tiles::accumulators},
                                     {"row_lanes", &Tiles::rowLanes},
                                     {"direct", &Tiles::direct},
                                     {"panel", &Tiles::panel},
                                     {"tail", &Tiles::tail},
                                     {"group", &Tiles::group},
                                     {"steps", &Tiles::steps},
                                     {"pairs", &Tiles::pairs},
                                     {"columns", &Tiles::columns},
                                     {"trim", &Tiles::trim},
                                     {"streamed", &Tiles::streamed},
                                     {"whole_depth", &Tiles::wholeDepth},
                                     {"depth_block", &Tiles::depthBlock},
                                     {"block_bytes", &Tiles::blockBytes},
                                     {"chunk", &Tiles::chunk},
                                     {"tasks", &Tiles::tasks}};
  return fields;
}

Expr Tiles::affordableCopies(const Expr &floats) {
  constexpr int64_t allowedFloats = (int64_t{128} << 20) / 4;
  return max(allowedFloats / max(floats, 1), 1);
}

int64_t Tiles::lanesFor(const Expr &count, int64_t vectors) const {
  // Wider vectors would leave longer scalar remainders.
  int64_t fallback = std::min<int64_t>(lanes, 8);
  std::optional<int64_t> known = count.getConstant();
  if (!known)
    return lanes;
  int64_t widest = lanes * llvm::bit_floor<uint64_t>(vectors);
  int64_t dividing = std::gcd(*known, widest);
  return dividing >= 4 ? dividing : fallback;
}

} // namespace attn::cpu
