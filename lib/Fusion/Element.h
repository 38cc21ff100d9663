#ifndef ATTN_FUSION_ELEMENT_H
#define ATTN_FUSION_ELEMENT_H

#include "Codegen/Emitter.h"
#include "Runtime/SizeExpr.h"
#include "attn/DType.h"

namespace attn::fusion {

/// A position along one axis, in mixed radix. Merging axes joins their digits,
/// and splitting one takes them apart again, with no arithmetic.
struct Index {
  struct RadixDigit {
    mlir::Value value;
    SizeExpr extent;
  };
  llvm::SmallVector<RadixDigit, 1> digits;
  /// Where this is false the position may be out of range, and is not read.
  Expr valid = true;
};
using Indices = llvm::SmallVector<Index, 4>;

/// A subscript that is out of range where `condition` holds.
struct FaultTest {
  Expr condition;
  std::string message;
};

/// One element of a graph's tensor, as scalar code in a kernel.
struct Element {
  /// The function's real type, i64 or i1; within an expression also f64.
  Expr value;
  /// False where the element is excluded.
  Expr live = true;
  llvm::SmallVector<FaultTest, 0> faults = {};

  /// Becomes excluded or faulty wherever `other` is and `where` holds.
  void absorb(const Element &other, const Expr &where = true);
  /// True where it is neither excluded nor faulty.
  Expr isPresent() const;
};

/// Only the chosen element's exclusion and faults count.
Element select(const Expr &condition, const Element &a, const Element &b);

/// Converts between the types of Element::value, as the language does.
Expr convert(Emitter &b, const Expr &value, mlir::Type type);
inline Expr toReal(Emitter &b, const Expr &value) {
  return convert(b, value, b.getRealType());
}
/// What a type of the graph stands for in this call.
inline mlir::Type inCall(Emitter &b, mlir::Type type) {
  return type.isF32() ? b.getRealType() : type;
}
Expr fromStorage(Emitter &b, const Expr &stored, DType type);
/// Rounds floats and saturates integers.
Expr toStorage(Emitter &b, Expr value, DType type, mlir::Type stored);

} // namespace attn::fusion

#endif // ATTN_FUSION_ELEMENT_H
