#ifndef ATTN_CPU_LOWERING_CLOSURE_H
#define ATTN_CPU_LOWERING_CLOSURE_H

#include "Codegen/AbiFunction.h"

namespace attn::cpu {

/// What the entry hands to a launch's tasks, at the start of the workspace:
/// sizes, offsets and the addresses of tensors' views. A task then repeats none
/// of that arithmetic, and launches that differ only in it have the same code.
class Closure {
public:
  /// One for each launch, in order.
  static std::vector<Closure> plan(mlir::func::FuncOp function);

  int64_t getBytes() const;
  void write(AbiFunction &entry) const;
  /// Makes `task` import these values from the closure.
  void read(AbiFunction &task) const;

private:
  llvm::SmallVector<mlir::Value> values;
};

} // namespace attn::cpu

#endif // ATTN_CPU_LOWERING_CLOSURE_H
