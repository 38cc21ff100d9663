#include "Graph/GraphOps.h"

#include <fmt/format.h>

using namespace mlir;

namespace attn::graph {

std::string nameOf(Value tensor) {
  if (auto input = dyn_cast<BlockArgument>(tensor)) {
    auto graph = dyn_cast_or_null<GraphOp>(input.getOwner()->getParentOp());
    if (graph && input.getArgNumber() < graph.getInputNames().size())
      return "%" + graph.getInputName(input.getArgNumber()).str();
  }
  // The name of result i is i levels down.
  auto result = dyn_cast<OpResult>(tensor);
  auto named = dyn_cast<NameLoc>(tensor.getLoc());
  for (unsigned i = 0; result && named && i < result.getResultNumber(); ++i)
    named = dyn_cast<NameLoc>(named.getChildLoc());
  if (named)
    return "%" + named.getName().str();
  return result ? "%" + result.getOwner()->getName().stripDialect().str()
                : "%input";
}

Location withNames(Location loc, ArrayRef<StringRef> names) {
  loc = withoutNames(loc);
  for (StringRef name : llvm::reverse(names))
    loc = NameLoc::get(StringAttr::get(loc.getContext(), name), loc);
  return loc;
}

Location withoutNames(Location loc) {
  while (auto named = dyn_cast<NameLoc>(loc))
    loc = named.getChildLoc();
  return loc;
}

SmallVector<std::string> getResultNames(Operation *op) {
  SmallVector<std::string> names;
  // As nameOf would give them, but in one walk down the levels.
  auto named = dyn_cast<NameLoc>(op->getLoc());
  for (Value other : op->getResults()) {
    names.push_back(named ? named.getName().str() : nameOf(other).substr(1));
    named = named ? dyn_cast<NameLoc>(named.getChildLoc()) : named;
  }
  return names;
}

void setName(OpResult result, StringRef name) {
  Operation *op = result.getOwner();
  SmallVector<std::string> names = getResultNames(op);
  names[result.getResultNumber()] = name;
  op->setLoc(withNames(op->getLoc(), llvm::to_vector_of<StringRef>(names)));
}

std::string describeLocation(Location loc) {
  auto file = loc->findInstanceOf<FileLineColLoc>();
  return file ? fmt::format("{}:{}", file.getFilename().str(), file.getLine())
              : "";
}

std::string suggest(StringRef name, ArrayRef<std::string> candidates) {
  if (std::string hint = explainForeign(name); !hint.empty())
    return "; " + hint;
  // One short name is no likelier meant than another, unless by its case.
  unsigned allowed = std::min<size_t>(name.ltrim("%@").size() / 3, 3);
  StringRef best;
  for (StringRef candidate : candidates) {
    unsigned distance = name.edit_distance_insensitive(
        candidate, /*AllowReplacements=*/true, allowed + 1);
    bool isShuffled = name.size() == candidate.size() && distance == 2 &&
                      std::ranges::is_permutation(name, candidate);
    if (distance <= allowed || (isShuffled && best.empty())) {
      best = candidate;
      allowed = std::min(allowed, distance);
    }
  }
  return best.empty() ? "" : "; did you mean '" + best.str() + "'?";
}

std::string countOf(size_t count, StringRef singular, StringRef plural) {
  return fmt::format("{} {}", count, (count == 1 ? singular : plural).str());
}

} // namespace attn::graph
