#ifndef ATTN_API_PROGRAM_H
#define ATTN_API_PROGRAM_H

#include "Compiler/Spec.h"
#include "Runtime/DeviceExecutor.h"
#include "attn/Kernel.h"

#include <mutex>

namespace attn {

/// What the copies of a Kernel share: the spec and the code compiled from it.
/// This is where the compiler's failures become exceptions.
class Kernel::Program {
public:
  Program(std::string_view text, std::string_view name, Options options);

  /// Unlike its address, this is never reused by a later program.
  uint64_t getId() const { return id; }
  const Options &getOptions() const { return options; }
  const Signature &getSignature() const { return spec->getSignature(); }
  bool isForGPU() const {
    return options.target == Target::CUDA || options.target == Target::CUDASim;
  }

  /// Opens the GPU on first use. The result lives as long as the program.
  DeviceExecutor &getExecutor(int ordinal);
  void wait(Device::Stream stream);

  /// Compiles on first use. The result lives as long as the program.
  const Executable &getExecutable(const Specialization &specialization);
  void interpret(const Specialization &specialization, const attn_call &call);
  std::string explain(const Specialization &specialization,
                      const attn_call &call);

  std::vector<std::string> getWarnings() const;
  CompileStatistics getStatistics() const;

private:
  /// Has its own lock, so that a compilation delays only those who need it.
  struct Variant {
    std::mutex mutex;
    std::optional<Executable> executable;
  };

  template <typename Step>
  auto runStep(Step step);

  uint64_t id;
  Options options;
  std::unique_ptr<Spec> spec;

  /// Guards the members below.
  mutable std::mutex mutex;
  std::map<Specialization, Variant> variants;
  std::map<int, DeviceExecutor> executors;
  std::vector<std::string> warnings;
  CompileStatistics statistics;
};

} // namespace attn

#endif // ATTN_API_PROGRAM_H
