#include "Runtime/GPU/Placement.h"

#include "Runtime/Fail.h"
#include "Runtime/GPU/Architecture.h"
#include "Runtime/GPU/GPULimits.h"

namespace attn {
namespace {

bool isHostScalar(const Signature &signature, const TensorList &tensors,
                  size_t position) {
  return position < signature.inputs.size() && tensors[position]->rank() == 0 &&
         !tensors[position]->gpu();
}

std::string describePlace(const Tensor &tensor) {
  std::optional<int> gpu = tensor.gpu();
  return gpu ? fmt::format("on GPU {}", *gpu) : "in the host's memory";
}

bool isAligned(const Tensor &tensor, const attn_view &view) {
  constexpr int64_t alignment = 16;
  if (tensor.rank() == 0 || view.strides[tensor.rank() - 1] != 1 ||
      reinterpret_cast<uintptr_t>(view.data) % alignment != 0 ||
      tensor.shape()[tensor.rank() - 1] * bytesPerElement(tensor.type()) %
              alignment !=
          0)
    return false;
  for (int64_t stride : std::span(view.strides, tensor.rank() - 1))
    if (stride < 0 || stride * bytesPerElement(tensor.type()) % alignment != 0)
      return false;
  return true;
}

} // namespace

const std::string &getTensorName(const Signature &signature, size_t position) {
  size_t inputCount = signature.inputs.size();
  return position < inputCount ? signature.inputs[position].name
                               : signature.results[position - inputCount].name;
}

std::optional<int> findGPU(const Signature &signature,
                           const TensorList &tensors) {
  std::optional<size_t> first;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i] || isHostScalar(signature, tensors, i))
      continue;
    if (!first)
      first = i;
    if (tensors[i]->gpu() != tensors[*first]->gpu())
      fail("{} is {} but {} is {}; only scalar inputs may stay on the host",
           getTensorName(signature, *first), describePlace(*tensors[*first]),
           getTensorName(signature, i), describePlace(*tensors[i]));
  }
  return first ? tensors[*first]->gpu() : std::nullopt;
}

void requireOnHost(const Signature &signature, const TensorList &tensors) {
  for (size_t i = 0; i < tensors.size(); ++i)
    if (tensors[i] && tensors[i]->gpu())
      fail("{} is {}, but the kernel's target is not cuda",
           getTensorName(signature, i), describePlace(*tensors[i]));
}

void checkFitsGPU(const Signature &signature, const TensorList &tensors,
                  const attn_call &call) {

  for (size_t i = 0; i < signature.sizes.size(); ++i)
    if (call.sizes[i] >= gpuSizeLimit)
      fail("{} is {}, but sizes on a GPU must be below 2^30",
           signature.sizes[i] == SizeExpr::leading ? "the product of ..."
                                                   : signature.sizes[i],
           call.sizes[i]);
  for (size_t i = 0; i < tensors.size(); ++i)
    for (int64_t extent : call.tensors[i].shape)
      if (extent >= gpuSizeLimit)
        fail("{} has an axis of {}, but sizes on a GPU must be below 2^30",
             getTensorName(signature, i), extent);
}

bool notePlacement(const Signature &signature, const TensorList &tensors,
                   const attn_call &call, Specialization &facts) {
  bool changed = false;
  for (size_t i = 0; i < tensors.size(); ++i) {
    Specialization::Storage &storage = facts.tensors[i], before = storage;
    storage.onHost = isHostScalar(signature, tensors, i);
    storage.aligned = isAligned(*tensors[i], call.tensors[i]);
    changed |= storage != before;
  }
  return changed;
}

std::string chooseArchitecture(const Device::Properties &device,
                               const std::string &wanted) {
  if (wanted.empty())
    return fmt::format("sm_{}{}", device.capability,
                       device.capability == 90 ? "a" : "");
  std::optional<Architecture> code = findArchitecture(wanted);
  if (!code) // The compiler says what is wrong with the name.
    return wanted;
  if (code->capability > device.capability ||
      (code->isExclusive() && code->capability != device.capability))
    fail("code for {} cannot run on {}, which is sm_{}", wanted, device.name,
         device.capability);
  if (std::optional<Architecture> smaller = findSmallerSuccessor(wanted);
      smaller && smaller->capability <= device.capability &&
      code->getSharedBytesPerBlock() > device.sharedBytes)
    return std::string(smaller->name);
  return wanted;
}

} // namespace attn
