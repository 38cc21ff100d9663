// An index out of range is found on the GPU, after its call has returned. The
// check sets a status word, which stops the call's later kernels. An epilogue
// then fills the results with NaN, tells the host, and clears the word.

#ifndef ATTN_RUNTIME_GPU_REFUSALS_H
#define ATTN_RUNTIME_GPU_REFUSALS_H

#include "Runtime/Executable.h"
#include "Runtime/GPU/DeviceMemory.h"

#include <array>

namespace attn {

/// What the calls with checks on one stream share.
class Status {
public:
  explicit Status(const GPU &gpu);

  /// The word for the next call's checks, which is zero by the time they run.
  int64_t *start(Device::Stream stream);

  /// The message of the first refusal since this last gave one, as far as the
  /// device has got, or null. It does not wait, and any thread may call it.
  const std::string *takeRefusal();

  /// For a device that checks accesses.
  std::array<Device::Region, 2> getRegions() const;

private:
  friend class Epilogue;

  Device &device;
  /// In the host's memory. The device puts the message's address there.
  std::shared_ptr<void> mailbox;
  std::shared_ptr<void> word;
  bool isClear = false;
};

/// The kernel that ends each call with checks.
class Epilogue {
public:
  explicit Epilogue(Device &device);

  void queue(const Executable &executable, const Signature &signature,
             const TensorList &tensors, Status &status,
             Device::Stream stream) const;

  static std::string getPTX();

private:
  std::unique_ptr<Device::Module> module;
};

} // namespace attn

#endif // ATTN_RUNTIME_GPU_REFUSALS_H
