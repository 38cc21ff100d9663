#ifndef ATTN_GRAPH_SIZES_H
#define ATTN_GRAPH_SIZES_H

#include "Runtime/SizeExpr.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"

namespace attn {

llvm::hash_code hash_value(const SizeExpr &size);
llvm::hash_code hash_value(const std::vector<SizeExpr> &sizes);

namespace graph {

using Shape = std::vector<SizeExpr>;
/// Sizes by the name of a symbol, or by the letter of an axis.
using NamedSizes = std::map<std::string, SizeExpr, std::less<>>;

/// Replaces all of the given symbols at once, and leaves the others.
SizeExpr substitute(const SizeExpr &size, const NamedSizes &values);
Shape substitute(llvm::ArrayRef<SizeExpr> shape, const NamedSizes &values);

/// "[B,T]".
std::string spellShape(llvm::ArrayRef<SizeExpr> shape);

/// Removes these `axes` from a list with an entry for each axis.
template <typename List>
List dropAxes(List list, llvm::ArrayRef<int64_t> axes) {
  for (int64_t axis = std::ssize(list); axis-- > 0;)
    if (llvm::is_contained(axes, axis))
      list.erase(list.begin() + axis);
  return list;
}

/// Why `size` can never be an extent, or nothing if it may be one.
std::optional<std::string> whyNotAnExtent(const SizeExpr &size);

/// Finds the symbols of `formal` that make it equal `actual`, one at a time,
/// each from an equation that is linear in it. Those that no equation gives
/// are left out, and equations that were not needed are not checked.
NamedSizes solveSizes(llvm::ArrayRef<SizeExpr> formal,
                      llvm::ArrayRef<SizeExpr> actual);

} // namespace graph
} // namespace attn

#endif // ATTN_GRAPH_SIZES_H
