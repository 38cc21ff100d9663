#ifndef ATTN_CODEGEN_EMITTER_H
#define ATTN_CODEGEN_EMITTER_H

#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <variant>

namespace attn {

class Emitter;

/// A value with C++ operators that emit folded `arith` ops, or a literal that
/// takes the type of whatever it meets. Integers are signed.
class Expr {
public:
  Expr() = default;
  Expr(Emitter &emitter, mlir::Value value)
      : emitter(&emitter), content(value) {}
  template <typename T>
    requires std::integral<T> || std::is_enum_v<T>
  Expr(T literal)
      : content(static_cast<int64_t>(literal)),
        isTruthValue(std::same_as<T, bool>) {}
  Expr(double literal) : content(literal) {}

  /// Null for a literal.
  Emitter *getEmitter() const { return emitter; }
  /// Null for a literal.
  mlir::Value getValue() const;
  mlir::Type getType() const { return getValue().getType(); }
  /// A true boolean gives 1.
  std::optional<int64_t> getConstant() const;
  bool is(int64_t constant) const { return getConstant() == constant; }
  bool isNull() const { return content.index() == 0 && !getValue(); }
  /// Whether it is the literal `true` or `false`.
  bool isBool() const { return isTruthValue; }

private:
  friend class Emitter;
  Emitter *emitter = nullptr;
  std::variant<mlir::Value, int64_t, double> content;
  bool isTruthValue = false;
};

Expr operator+(const Expr &a, const Expr &b);
Expr operator-(const Expr &a, const Expr &b);
Expr operator*(const Expr &a, const Expr &b);
/// Integer operands of `/`, `%`, ceilDiv and roundUp must not be negative.
Expr operator/(const Expr &a, const Expr &b);
Expr operator%(const Expr &a, const Expr &b);
Expr ceilDiv(const Expr &a, const Expr &b);
Expr roundUp(const Expr &a, const Expr &multiple);
/// These two propagate NaN.
Expr min(const Expr &a, const Expr &b);
Expr max(const Expr &a, const Expr &b);

Expr operator<(const Expr &a, const Expr &b);
Expr operator<=(const Expr &a, const Expr &b);
Expr operator>(const Expr &a, const Expr &b);
Expr operator>=(const Expr &a, const Expr &b);
Expr equal(const Expr &a, const Expr &b);

Expr operator&(const Expr &a, const Expr &b);
Expr operator|(const Expr &a, const Expr &b);
Expr operator^(const Expr &a, const Expr &b);
inline Expr operator!(const Expr &a) { return a ^ true; }
/// Two literal choices make an index.
Expr select(const Expr &condition, const Expr &a, const Expr &b);

/// Whether `value` is an integer of 64 bits.
inline bool isWide(mlir::Value value) {
  return value.getType().isIndex() || value.getType().isInteger(64);
}

/// The row-major indices of a position.
llvm::SmallVector<Expr> delinearize(Expr position,
                                    llvm::ArrayRef<Expr> extents);

/// A builder for code that reads like the code it emits.
class Emitter : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  Expr operator()(mlir::Value value) { return {*this, value}; }
  /// What the enclosing function computes in: f32 or f64.
  mlir::Type getRealType();
  /// `type` is for literals. It defaults to index, or to i1 for a `bool`.
  mlir::Value value(const Expr &expr, mlir::Type type = {});
  llvm::SmallVector<mlir::Value> values(llvm::ArrayRef<Expr> exprs) {
    return llvm::map_to_vector(exprs, [&](const Expr &x) { return value(x); });
  }
  /// To and from the form in which upstream's ops take sizes and offsets.
  mlir::OpFoldResult fold(const Expr &index);
  Expr unfold(mlir::OpFoldResult index);
  /// An optional condition, which holds if there is none.
  Expr orTrue(mlir::Value guard) { return guard ? (*this)(guard) : true; }
  Expr constant(const Expr &literal, mlir::Type type) {
    return (*this)(value(literal, type));
  }
  /// Converts between index and integer types of any width.
  Expr indexCast(const Expr &expr, mlir::Type type);

  Expr toIndex(const Expr &expr) { return indexCast(expr, getIndexType()); }
  Expr toI32(const Expr &expr) { return indexCast(expr, getI32Type()); }

  /// `create` and `createOrFold`, for which an `Expr` stands for its value.
  template <typename Op>
  Op emit(const auto &...args) {
    return Op::create(*this, unwrap(args)...);
  }
  template <typename Op>
  Expr make(const auto &...args) {
    return (*this)(createOrFold<Op>(unwrap(args)...));
  }

  /// Repeats an op of one result on other operands. `type` defaults to its own.
  mlir::Value repeat(mlir::Operation *op, mlir::ValueRange operands,
                     mlir::Type type = {}) {
    return mlir::clone(*this, op, type ? type : op->getResult(0).getType(),
                       operands)
        ->getResult(0);
  }

  void forRange(const Expr &begin, const Expr &end, const Expr &step,
                llvm::function_ref<void(Expr)> body);
  /// A loop from 0 for each count, the first outermost.
  void forNest(llvm::ArrayRef<Expr> counts,
               llvm::function_ref<void(llvm::ArrayRef<Expr>)> body);
  /// A loop whose `body` replaces the values in `carried`.
  void forRange(const Expr &begin, const Expr &end, const Expr &step,
                llvm::ArrayRef<mlir::Value *> carried,
                llvm::function_ref<void(Expr)> body);
  void whileLoop(llvm::function_ref<Expr()> condition,
                 llvm::function_ref<void()> body);
  void ifThen(const Expr &condition, llvm::function_ref<void()> then,
              llvm::function_ref<void()> otherwise = nullptr);
  /// The value of one of two branches, or of a literal in the second.
  Expr choose(const Expr &condition, llvm::function_ref<Expr()> then,
              llvm::function_ref<Expr()> otherwise);

  /// A flat `memref.alloc`.
  mlir::Value allocate(mlir::Type element, const Expr &count);
  /// Stack memory, allocated once in the enclosing task.
  mlir::Value stack(mlir::MemRefType type);

private:
  mlir::Value unwrap(const Expr &expr) { return value(expr); }
  auto unwrap(const auto &other) { return other; }
};

/// A mutable scalar. It ends up in a register.
class Variable {
public:
  Variable(Emitter &b, const Expr &initial, mlir::Type type = {});
  Expr get() const;
  void set(const Expr &value) const;
  /// A memref of rank 0.
  mlir::Value getSlot() const { return slot; }

private:
  Emitter &b;
  mlir::Value slot;
};

} // namespace attn

#endif // ATTN_CODEGEN_EMITTER_H
