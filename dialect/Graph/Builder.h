#ifndef ATTN_GRAPH_BUILDER_H
#define ATTN_GRAPH_BUILDER_H

#include "Graph/Expression.h"

namespace attn::graph {

/// Creates ops from what a user writes: patterns, letters and expressions. Each
/// method infers the result types, or reports an error and creates nothing.
class GraphBuilder {
public:
  using Result = mlir::FailureOr<mlir::Value>;
  using Results = mlir::FailureOr<mlir::ResultRange>;

  /// One operand of a softmax.
  struct SoftmaxInput {
    std::string pattern;
    mlir::Value tensor;
    std::string over;
  };

  GraphBuilder(mlir::OpBuilder &builder, mlir::Location loc)
      : builder(builder), loc(loc) {}

  Result einsum(llvm::StringRef pattern, mlir::ValueRange inputs,
                const NamedSizes &sizes = {});
  Result rearrange(llvm::StringRef pattern, mlir::Value input,
                   const NamedSizes &sizes = {});
  /// The elements are promoted to `wanted`, if that is given.
  Result map(llvm::StringRef pattern, const Formula &body,
             const NamedSizes &sizes = {}, mlir::Type wanted = {});
  Result mask(llvm::StringRef pattern, mlir::Value input,
              const Formula &predicate,
              const std::optional<Formula> &fill = std::nullopt);
  /// The same two with default labels, for rewrites.
  Result map(llvm::ArrayRef<SizeExpr> shape, const Formula &body);
  Result mask(mlir::Value input, const Formula &predicate) {
    return mask(getDefaultLabels(typeOf(input).getRank()), input, predicate);
  }
  Result dropout(llvm::StringRef pattern, mlir::Value input,
                 const Formula &rate, const Formula &seed,
                 llvm::StringRef shared = "",
                 std::optional<int64_t> stream = std::nullopt);
  /// `target` is a tensor with subscripts.
  Result update(llvm::StringRef pattern, const Formula &target,
                mlir::Value source,
                const std::optional<Formula> &predicate = std::nullopt);
  Result scatter(llvm::StringRef pattern, mlir::Value source, Shape shape,
                 llvm::ArrayRef<Formula> position);
  Result stopGradient(mlir::Value input);
  /// `statistics` is 0, 1 for the log-sum-exp, or 3 for the max and total too.
  Results softmax(llvm::ArrayRef<SoftmaxInput> scores, unsigned statistics);
  Result reduce(Reduction kind, llvm::StringRef pattern, mlir::Value input,
                llvm::StringRef over);
  Result scan(Reduction kind, llvm::StringRef pattern, mlir::Value input,
              llvm::StringRef over, bool reverse, bool exclusive,
              mlir::Value segments = {});
  Result slice(llvm::StringRef pattern, mlir::Value input,
               llvm::StringRef along, const SizeExpr &start,
               const std::optional<SizeExpr> &stop);
  /// Without a fill, the new positions are excluded.
  Result pad(llvm::StringRef pattern, mlir::Value input, llvm::StringRef along,
             const SizeExpr &before, const SizeExpr &after,
             std::optional<Formula::Number> fill);
  Result concat(llvm::StringRef pattern, mlir::ValueRange inputs,
                llvm::StringRef along);
  Results call(const Callee &callee, mlir::ValueRange inputs);

private:
  /// An op whose result has a provisional type.
  template <typename OpT, typename... Arguments>
  OpT create(Arguments &&...arguments) {
    return OpT::create(builder, loc, getProvisionalType(),
                       std::forward<Arguments>(arguments)...);
  }
  mlir::Type getProvisionalType();
  mlir::DictionaryAttr getSizesAttr(const NamedSizes &sizes);
  /// Gives the op's results their types, or erases it.
  Result finish(TensorOp op, bool hasValidRegions = true);

  mlir::OpBuilder &builder;
  mlir::Location loc;
};

/// Gives each size of `shape` to the letter in its place in `labels`.
NamedSizes labelSizes(llvm::StringRef labels, llvm::ArrayRef<SizeExpr> shape);

} // namespace attn::graph

#endif // ATTN_GRAPH_BUILDER_H
