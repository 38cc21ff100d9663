#ifndef ATTN_REFERENCE_FRAME_H
#define ATTN_REFERENCE_FRAME_H

#include "Graph/GraphOps.h"
#include "Reference/Tensor.h"

#include <stdexcept>

namespace attn::reference {

/// Ends a run. It never leaves `interpret`.
struct RunError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Some tensors, each with a part of it.
using Parts = llvm::SmallVector<std::pair<mlir::Value, Window>, 2>;

/// The state of one run of a graph.
class Frame {
public:
  Frame(SizeValues sizes, const Specialization &specialization, DType realType)
      : sizes(std::move(sizes)), specialization(specialization),
        realType(realType) {}

  int64_t evaluate(const SizeExpr &size) const;
  /// How an input, or after them a result, is stored.
  DType getStorage(size_t tensor) const {
    return specialization.tensors[tensor].type;
  }

  /// What the call computes in, and so what the graph's f32 stands for.
  DType getRealType() const { return realType; }
  /// The precision of a float type of the graph in this call.
  DType getPrecision(mlir::Type type) const {
    return type.isF32() ? realType : graph::getDType(type).value_or(DType::F64);
  }

  Window getWhole(mlir::Value value) const;

  /// Starts a run that computes this part of each tensor.
  void reset(llvm::DenseMap<mlir::Value, Window> parts);
  /// Gives `value` a tensor of zeros.
  DenseTensor &define(mlir::Value value);
  const DenseTensor &operator[](mlir::Value value) const {
    return *tensors.at(value);
  }
  void release(mlir::Value value) { tensors.erase(value); }
  /// While `body` runs, these tensors hold no more than these parts.
  void withOnly(const Parts &parts, llvm::function_ref<void()> body);

  /// Numbers the faults that `op` may have in subscripting `tensor`: the one
  /// for axis `a` is the result plus `a`.
  uint32_t addFaults(mlir::Operation *op, mlir::Value tensor);
  /// Where `subscripts` point in `tensor`, as by `findOffset`, but with a fault
  /// that names the index.
  Flagged locate(const DenseTensor &tensor,
                 llvm::ArrayRef<const Flagged *> subscripts,
                 uint32_t firstFault);
  /// The element as a result sees it. Ends the run if it is faulty.
  Flagged observe(Flagged element) const;

private:
  SizeValues sizes;
  const Specialization &specialization;
  DType realType;
  llvm::DenseMap<mlir::Value, Window> windows;
  llvm::DenseMap<mlir::Value, std::unique_ptr<DenseTensor>> tensors;
  std::vector<std::string> faultMessages;
  /// By the fault of an axis and an index.
  std::map<std::pair<uint32_t, int64_t>, uint32_t> faultsOfIndices;
};

/// "file:line: `problem` in %name".
std::string describeProblem(mlir::Operation *op, const llvm::Twine &problem);

/// Defines the results of one op from the tensors in `frame`.
void run(mlir::Operation *op, Frame &frame);

} // namespace attn::reference

#endif // ATTN_REFERENCE_FRAME_H
