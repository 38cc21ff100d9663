#include "Runtime/Fail.h"
#include "attn/Tensor.h"

#include <algorithm>
#include <dlpack/dlpack.h>

namespace attn {
namespace {

/// kDLBool, which headers before DLPack 0.8 lack.
constexpr uint8_t boolCode = 6;

struct Encoding {
  DType type;
  uint8_t code;
};
constexpr Encoding encodings[] = {
    {DType::F32, kDLFloat}, {DType::BF16, kDLBfloat}, {DType::F16, kDLFloat},
    {DType::F64, kDLFloat}, {DType::Bool, boolCode},  {DType::I8, kDLInt},
    {DType::U8, kDLUInt},   {DType::I32, kDLInt},     {DType::I64, kDLInt}};

DType decode(DLDataType type) {
  for (Encoding encoding : encodings)
    if (type.code == encoding.code && type.lanes == 1 &&
        type.bits == 8 * bytesPerElement(encoding.type))
      return encoding.type;
  fail("unsupported DLPack type: code {}, {} bits, {} lanes", type.code,
       type.bits, type.lanes);
}

DLDataType encode(DType type) {
  return {std::ranges::find(encodings, type, &Encoding::type)->code,
          static_cast<uint8_t>(8 * bytesPerElement(type)), 1};
}

struct Export {
  Tensor tensor;
  DLManagedTensor managed = {};
};

} // namespace

Tensor Tensor::fromDLPack(DLManagedTensor *managed) {
  const DLTensor &source = managed->dl_tensor;
  DLDeviceType place = source.device.device_type;
  bool isOnGPU = place == kDLCUDA || place == kDLCUDAManaged;
  if (!isOnGPU && place != kDLCPU && place != kDLCUDAHost)
    fail("the DLPack tensor is on device type {}, not on the CPU or a CUDA GPU",
         static_cast<int>(place));
  auto rank = static_cast<size_t>(source.ndim);
  Tensor tensor(static_cast<char *>(source.data) + source.byte_offset,
                decode(source.dtype), Dims(source.shape, rank),
                Dims(source.strides, source.strides ? rank : 0));
  if (isOnGPU)
    tensor = tensor.onGPU(source.device.device_id);
  if (managed->deleter)
    tensor.owner = std::shared_ptr<DLManagedTensor>(managed, managed->deleter);
  return tensor;
}

DLManagedTensor *Tensor::toDLPack() const {
  auto *exported = new Export{*this};
  DLManagedTensor &managed = exported->managed;
  managed.dl_tensor = {origin,
                       {device ? kDLCUDA : kDLCPU, device.value_or(0)},
                       static_cast<int>(axisCount),
                       encode(elementType),
                       exported->tensor.extents,
                       exported->tensor.steps,
                       /*byte_offset=*/0};
  managed.manager_ctx = exported;
  managed.deleter = [](DLManagedTensor *self) {
    delete static_cast<Export *>(self->manager_ctx);
  };
  return &managed;
}

} // namespace attn
