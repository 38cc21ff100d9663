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
/// This is where the compiler's failures become exceptions.
class Kernel::Program {
public:
  /// `diagnostics` is what making `source` gave, and is thrown if that is null.
  Program(std::unique_ptr<Source> source, Options options,
          Diagnostics diagnostics = {});
  ~Program();

  /// Unlike its address, this is never reused by a later program.
  uint64_t getId() const { return id; }
  const Options &getOptions() const { return options; }
  const Source &getSource() const { return *source; }
  const Signature &getSignature() const { return source->getSignature(); }
  bool isForGPU() const {
    return options.target == Target::CUDA || options.target == Target::CUDASim;
  }

  /// Opens the GPU on first use. The result lives as long as the program.
  DeviceExecutor &getExecutor(int ordinal);
  /// Without a `stream`, for all of them.
  void wait(std::optional<Device::Stream> stream);

  /// Compiles on first use, and then calls `poll` if there is one. The result
  /// lives as long as the program.
  const Executable &getExecutable(const Specialization &specialization,
                                  const std::function<void()> &poll);
  void interpret(const Specialization &specialization, const attn_call &call);
  std::string explain(const Specialization &specialization,
                      const attn_call &call);

  std::vector<std::string> getWarnings() const;
  CompileStatistics getStatistics() const;

private:
  /// Has its own lock, so that a compilation delays only those who need it.
  struct Variant {
    Mutex mutex;
    std::optional<Executable> executable;
  };

  template <typename Step>
  auto runStep(Step step);

  uint64_t id;
  Options options;
  std::unique_ptr<Source> source;

  /// Guards the members below.
  mutable Mutex mutex;
  std::map<Specialization, Variant> variants;
  std::map<int, DeviceExecutor> executors;
  std::vector<std::string> warnings;
  CompileStatistics statistics;
};

} // namespace attn

#endif // ATTN_RUNTIME_PROGRAM_H
