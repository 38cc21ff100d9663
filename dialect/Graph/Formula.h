// Expressions as values, so that a rule reads like its equation.

#ifndef ATTN_GRAPH_FORMULA_H
#define ATTN_GRAPH_FORMULA_H

#include "Graph/Expression.h"
#include "Graph/GraphOps.h"

namespace attn::graph {

/// An immutable expression that shares its parts. Indices go by their numbers,
/// and every read has all its subscripts.
class Formula {
public:
  using Kind = Expression::Kind;
  using Number = Expression::Number;

  Formula(int value) : Formula(Number(int64_t{value})) {}
  Formula(double value) : Formula(Number(value)) {}
  Formula(const Size &size);
  explicit Formula(Number number);

  static Formula literal(mlir::TypedAttr literal);
  static Formula index(size_t axis);
  static Formula read(mlir::Value tensor, llvm::ArrayRef<Formula> subscripts);
  /// The element at the op's own indices.
  static Formula read(mlir::Value tensor);
  static Formula apply(llvm::StringRef name, llvm::ArrayRef<Formula> operands);
  static Formula of(mlir::Region &expression);

  Kind getKind() const { return node->kind; }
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
  /// The expression that a user would write in an op with this domain.
  Expression spell(mlir::Location loc, llvm::StringRef labels,
                   llvm::ArrayRef<Size> shape) const;

private:
  struct Contents {
    Kind kind;
    std::string name = {};
    std::vector<Formula> operands = {};
    mlir::Value tensor = {};
    Number number = {};
    Size size = {};
    uint32_t indices = 0;
  };
  explicit Formula(Contents node);

  std::shared_ptr<const Contents> node;
};

llvm::SmallVector<Formula> allIndices(size_t rank);
/// All that a region yields.
llvm::SmallVector<Formula> raiseAll(mlir::Region &expression);

inline Formula at(mlir::Value tensor) { return Formula::read(tensor); }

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
Formula flatten(llvm::ArrayRef<Formula> indices, llvm::ArrayRef<Size> shape);
/// The subscripts of a tensor with these `axes`, given each label's position.
llvm::SmallVector<Formula> selectAxes(const IndexSpace &space,
                                      const IndexSpace::Axes &axes,
                                      llvm::ArrayRef<Formula> labels);
/// Each label's position, given the `indices` of the result.
llvm::SmallVector<Formula> splitResultAxes(const IndexSpace &space,
                                           llvm::ArrayRef<Formula> indices);

} // namespace attn::graph

#endif // ATTN_GRAPH_FORMULA_H
