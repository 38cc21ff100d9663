// The tree of a scalar expression. The parser and the DSL build one from what a
// user writes, and a rewrite raises one from a region and changes it as a
// value, so that its rule reads like an equation.

#ifndef ATTN_GRAPH_FORMULA_H
#define ATTN_GRAPH_FORMULA_H

#include "Graph/GraphOps.h"

#include <variant>

namespace attn::graph {

/// Ordered so that mixing two types gives the greater.
enum class ScalarType { Boolean, Integer, F32, F64 };

ScalarType getScalarType(mlir::Type type);

/// An immutable expression that shares its parts.
class Formula {
public:
  using Number = std::variant<bool, int64_t, double>;
  enum class Kind {
    Literal, // `number`
    Size,    // `size`
    Index,   // the axis whose bit is set in `indices`
    Element, // `tensor` at the subscripts `operands`
    Apply,   // the operator or function `name` on `operands`
    // Only users write these. An op's IndexDomain says what they mean.
    Letter,   // the index called `name`
    Ellipsis, // `...` among subscripts
    Tensor,   // `tensor` at the op's own indices
  };
  struct Contents {
    Kind kind;
    /// Where it is written. If null, it goes by the formula or op around it.
    mlir::LocationAttr loc = {};
    std::string name = {};
    std::vector<Formula> operands = {};
    mlir::Value tensor = {};
    Number number = {};
    SizeExpr size = {};
    uint32_t indices = 0;
  };

  explicit Formula(Contents contents);
  Formula(int value) : Formula(Number(int64_t{value})) {}
  Formula(double value) : Formula(Number(value)) {}
  Formula(const SizeExpr &size);
  explicit Formula(Number number);

  static Formula literal(mlir::TypedAttr literal);
  static Formula index(size_t axis);
  static Formula read(mlir::Value tensor, llvm::ArrayRef<Formula> subscripts);
  static Formula apply(llvm::StringRef name, llvm::ArrayRef<Formula> operands);
  static Formula of(mlir::Region &expression);

  const Contents &getContents() const { return *node; }
  Kind getKind() const { return node->kind; }
  mlir::Location getLocOr(mlir::Location around) const {
    return node->loc ? mlir::Location(node->loc) : around;
  }
  /// Means nothing if an operand does not suit its operator.
  ScalarType getType() const { return type; }
  bool is(llvm::StringRef name) const { return node->name == name; }
  llvm::StringRef getName() const { return node->name; }
  /// A function's arguments, or a read's subscripts.
  llvm::ArrayRef<Formula> getOperands() const { return node->operands; }
  const Formula &operator[](size_t number) const {
    return node->operands[number];
  }
  /// Null unless this is a read.
  mlir::Value getTensor() const { return node->tensor; }
  std::optional<unsigned> asIndex() const;
  std::optional<double> asFloat() const;
  /// One bit for each index that occurs.
  uint32_t getIndices() const { return node->indices; }
  bool contains(llvm::function_ref<bool(const Formula &)> matches) const;
  /// Counts a shared part each time that it would be written out.
  bool hasMoreTermsThan(size_t limit) const;
  bool isSum() const {
    return (is("+") || is("-")) && getOperands().size() == 2;
  }
  /// How many of the leading operands make the result zero if they are: those
  /// of a product, a quotient, a negation or a cast to a float.
  size_t countFactors() const;
  bool isSameAs(const Formula &other) const;

  /// `fold` may simplify each part that changes.
  Formula withIndices(
      llvm::ArrayRef<Formula> replacements,
      llvm::function_ref<Formula(const Formula &)> fold = nullptr) const;

private:
  std::shared_ptr<const Contents> node;
  ScalarType type;
};

llvm::SmallVector<Formula> allIndices(size_t rank);
/// All that a region yields.
llvm::SmallVector<Formula> raiseAll(mlir::Region &expression);

/// The element at the op's own indices.
Formula at(mlir::Value tensor);

template <typename... Operands>
Formula call(llvm::StringRef name, const Operands &...operands) {
  return Formula::apply(name, {Formula(operands)...});
}

/// Adding or subtracting the integer 0 changes nothing.
Formula operator+(const Formula &a, const Formula &b);
Formula operator-(const Formula &a, const Formula &b);
inline Formula operator-(const Formula &a) { return call("-", a); }
inline Formula operator*(const Formula &a, const Formula &b) {
  return call("*", a, b);
}
inline Formula operator/(const Formula &a, const Formula &b) {
  return call("/", a, b);
}
inline Formula operator<(const Formula &a, const Formula &b) {
  return call("<", a, b);
}
inline Formula operator>(const Formula &a, const Formula &b) {
  return call(">", a, b);
}
inline Formula operator>=(const Formula &a, const Formula &b) {
  return call(">=", a, b);
}
inline Formula equal(const Formula &a, const Formula &b) {
  return call("==", a, b);
}
inline Formula operator!(const Formula &a) { return call("not", a); }

/// Each is read only if those before it hold. The list must not be empty.
Formula allHold(llvm::ArrayRef<Formula> conditions);
/// `value` where all the conditions hold, and zero elsewhere.
Formula where(llvm::ArrayRef<Formula> conditions, const Formula &value);
/// The row-major position of `indices` in `shape`.
Formula flatten(llvm::ArrayRef<Formula> indices,
                llvm::ArrayRef<SizeExpr> shape);
/// The subscripts of a tensor with these `axes`, given each label's position.
llvm::SmallVector<Formula> selectAxes(const IndexSpace &space,
                                      const IndexSpace::Axes &axes,
                                      llvm::ArrayRef<Formula> labels);
/// Each label's position, given the `indices` of the result.
llvm::SmallVector<Formula> splitResultAxes(const IndexSpace &space,
                                           llvm::ArrayRef<Formula> indices);

} // namespace attn::graph

#endif // ATTN_GRAPH_FORMULA_H
