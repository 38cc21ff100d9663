#ifndef ATTN_REFERENCE_INTERPRETER_H
#define ATTN_REFERENCE_INTERPRETER_H

#include "Reference/Sample.h"
#include "Reference/Windows.h"
#include "attn/abi.h"

#include "llvm/Support/Error.h"

namespace attn::reference {

/// Runs a graph that has no calls, in naive f64 loops. This is the definition
/// of the language. The call's sizes must meet the signature's requirements.
class Interpreter {
public:
  Interpreter(graph::GraphOp graph, const Signature &signature,
              const Specialization &specialization, const attn_call &call);

  /// Gives the error that ends `use`, which may call the methods below.
  llvm::Error attempt(llvm::function_ref<void(Interpreter &)> use);

  /// Writes the results, or nothing if there is an error.
  void run();
  /// A sample of each result if `run` would take more than `steps`, each of a
  /// few nanoseconds, or more memory than there is, and else none.
  std::vector<Sample> sample(double steps);
  /// Those of each result. They are from a sample if `sample` would take one,
  /// and 0 if even one element costs too much.
  std::vector<Magnitudes> measure(double steps);

  /// For each result, the least precise float type that compiled code may round
  /// it to on the way, or at the end. That is the coarsest among:
  ///
  ///   - its own type, and those of the casts and updates that it comes
  ///   through;
  ///   - the factors of the einsums that it comes from, or if there are none,
  ///     the inputs. So a 16-bit bias on f32 scores does not count.
  std::vector<DType> findCoarsestTypes();

private:
  Parts getAllResults();
  void compute(const Parts &wanted, const WindowPlan &plan);
  Offsets locate(mlir::Value value, size_t view) const;
  void clear(mlir::Value value, size_t view);
  void forEachStored(size_t result, const Offsets &places,
                     llvm::function_ref<void(int64_t, const Flagged &)> visit);
  void measure(size_t result, Magnitudes &largest);
  Sample sample(size_t result, double steps, double stepsForOneRow,
                size_t rowRank);

  graph::GraphOp graph;
  const attn_view *views;
  /// The real axes behind `...`, each of which has a stride in a view.
  Index leadingAxes;
  Frame frame;
};

} // namespace attn::reference

#endif // ATTN_REFERENCE_INTERPRETER_H
