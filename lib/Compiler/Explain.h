#ifndef ATTN_COMPILER_EXPLAIN_H
#define ATTN_COMPILER_EXPLAIN_H

#include "Compiler/TilePicture.h"
#include "Fusion/Passes.h"
#include "Runtime/Executable.h"
#include "llvm/Support/Error.h"

namespace attn {

/// The text of `--explain`. What it says of the CPU's tiles comes from running
/// the kernel, so it holds for masks that are loaded too. A GPU runs nothing.
class Report {
public:
  Report(const Signature &signature, const attn_call &call, bool isForGPU);

  /// `module` holds the fused kernels with their tile sizes.
  void describeKernels(fusion::Fused summaries, mlir::ModuleOp module,
                       llvm::StringRef processorName);
  /// What a kernel compiled with `survey` calls.
  static void *getSurveyFunction();
  /// Runs the call, and gives the report.
  llvm::Expected<std::string> survey(const Executable &executable);

private:
  struct Kernel {
    fusion::KernelSummary summary;
    std::string tiles;
    TilePicture picture;
  };

  int64_t evaluate(const Size &size) const;
  std::string describe(const Kernel &kernel) const;

  const Signature &signature;
  attn_call call;
  bool isForGPU;
  SizeValues sizes;
  std::string processor;
  std::vector<Kernel> kernels;
  std::vector<std::pair<std::string, graph::Shape>> temporaries;
};

} // namespace attn

#endif // ATTN_COMPILER_EXPLAIN_H
