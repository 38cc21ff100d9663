#include "CPU/Tiles.h"

using namespace mlir;

namespace attn::cpu {

static constexpr StringLiteral attributeName = "tiles";
static constexpr std::pair<StringLiteral, int64_t Tiles::*> fields[] = {
    {"lanes", &Tiles::lanes},
    {"accumulators", &Tiles::accumulators},
    {"row_lanes", &Tiles::rowLanes},
    {"panel", &Tiles::panel},
    {"group", &Tiles::group},
    {"steps", &Tiles::steps},
    {"columns", &Tiles::columns},
    {"trim", &Tiles::trim},
    {"whole_depth", &Tiles::wholeDepth},
    {"depth_block", &Tiles::depthBlock},
    {"block_bytes", &Tiles::blockBytes},
    {"chunk", &Tiles::chunk},
    {"prefetch", &Tiles::prefetch}};

std::optional<Tiles> Tiles::read(Operation *kernel) {
  auto recorded = kernel->getAttrOfType<DictionaryAttr>(attributeName);
  if (!recorded)
    return std::nullopt;
  Tiles tiles;
  for (auto [name, field] : fields)
    if (auto value = recorded.getAs<IntegerAttr>(name))
      tiles.*field = value.getInt();
  return tiles;
}

void Tiles::write(Operation *kernel) const {
  Builder b(kernel);
  NamedAttrList recorded;
  for (auto [name, field] : fields)
    if (this->*field != 0)
      recorded.append(name, b.getI64IntegerAttr(this->*field));
  kernel->setDiscardableAttr(attributeName, b.getDictionaryAttr(recorded));
}

int64_t *Tiles::find(StringRef wanted) {
  for (auto [name, field] : fields)
    if (name == wanted)
      return &(this->*field);
  return nullptr;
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
