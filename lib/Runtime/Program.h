#ifndef ATTN_RUNTIME_PROGRAM_H
#define ATTN_RUNTIME_PROGRAM_H

#include "Runtime/GPU/DeviceExecutor.h"
#include "Runtime/Source.h"
#include "attn/Kernel.h"

namespace attn {

/// A simulated GPU of this architecture, or of the default one. The simulator
/// comes with the compiler, so in the runtime alone this function is null.
[[gnu::weak]] std::shared_ptr<Device> openSimulator(const std::string &gpu);

/// What the copies of a Kernel share: its source and the code made from it.
class Kernel::Program {
public:
  Program(Options options,
          const std::function<std::unique_ptr<Source>(Diagnostics &)> &open);
  ~Program();

  bool isForGPU() const {
    return options.target == Target::CUDA || options.target == Target::CUDASim;
  }

  /// Opens the GPU on first use. The result lives as long as the program.
  DeviceExecutor &getExecutor(int ordinal);
  /// Without a `stream`, for all of them.
  void wait(std::optional<Device::Stream> stream);

  /// Plans on first use. The result lives as long as the program.
  const std::vector<SizeExpr> &getRowCounts(const Specialization &facts);
  /// Adds to `facts` which sweeps have few rows in a call of these `sizes`.
  Specialization classifyRows(Specialization facts, const int64_t *sizes);
  /// Compiles on first use, and then calls `poll` if there is one. The result
  /// lives as long as the program.
  const Executable &getExecutable(const Specialization &specialization,
                                  const std::function<void()> &poll);
  /// Runs a step that uses the source, and keeps its warnings.
  void runStep(const std::function<void(Diagnostics &)> &step);

  /// Unlike its address, this is never reused by a later program.
  const uint64_t id;
  const Options options;
  std::unique_ptr<Source> source;

private:
  friend class Kernel;

  /// Runs a step, and gives its seconds.
  double timeStep(const std::function<void(Diagnostics &)> &step);

  /// Has its own lock, so that a compilation delays only those who need it.
  struct Variant {
    Mutex mutex;
    std::optional<Executable> executable;
  };

  /// Guards the members below.
  Mutex mutex;
  std::map<Specialization, Variant> variants;
  std::map<Specialization, std::vector<SizeExpr>> rowCounts;
  std::map<int, DeviceExecutor> executors;
  std::vector<std::string> warnings;
  CompileStatistics statistics;
};

} // namespace attn

#endif // ATTN_RUNTIME_PROGRAM_H
