#ifndef ATTN_SIMT_SIMTOPS_H
#define ATTN_SIMT_SIMTOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace attn::simt {

inline constexpr int64_t warpSize = 32, warpgroupSize = 128;

/// Unit attributes of linalg ops. An asynchronous product runs on warpgroups.
/// A rolled generic walks the last digit of its registers in a loop.
inline constexpr llvm::StringLiteral asyncName = "simt.async",
                                     rolledName = "simt.rolled";
/// On a `linalg.matmul`: where the terms that it takes begin and end.
inline constexpr llvm::StringLiteral termsName = "simt.terms";

/// So many rows and columns.
using Offset = std::array<int64_t, 2>;

/// One digit of a register's or a thread's number.
struct Digit {
  int64_t size;
  Offset step;

  bool isCopy() const { return step == Offset{}; }
  bool operator==(const Digit &) const = default;
  // NOLINTNEXTLINE(readability-identifier-naming)
  friend llvm::hash_code hash_value(const Digit &digit) {
    return llvm::hash_combine(digit.size, digit.step[0], digit.step[1]);
  }
};

} // namespace attn::simt

#include "SIMT/SIMTDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "SIMT/SIMTAttributes.h.inc"
#define GET_OP_CLASSES
#include "SIMT/SIMTOps.h.inc"

namespace attn::simt {

/// Null unless `tile` has a layout of that kind.
template <typename Layout>
Layout getLayout(mlir::Value tile) {
  auto type = llvm::dyn_cast<mlir::MemRefType>(tile.getType());
  return type ? llvm::dyn_cast_if_present<Layout>(type.getMemorySpace())
              : nullptr;
}

} // namespace attn::simt

#endif // ATTN_SIMT_SIMTOPS_H
