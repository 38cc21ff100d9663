#include "attn/Tensor.h"

#include "Support/Errors.h"

#include <dlpack/dlpack.h>

namespace attn {
namespace {

using testing::ElementsAre;

std::vector<int64_t> list(Tensor::Dims dims) {
  return {dims.begin(), dims.end()};
}

TEST(Tensor, ViewsTypedMemoryRowMajor) {
  const int32_t data[24] = {};
  Tensor tensor(data, {2, 3, 4});
  EXPECT_EQ(tensor.type(), DType::I32);
  EXPECT_THAT(list(tensor.strides()), ElementsAre(12, 4, 1));
  EXPECT_FALSE(tensor.isWritable());
  EXPECT_EQ(tensor.data<const int32_t>(), data);
  EXPECT_ERROR(tensor.data<float>(), "the tensor holds i32, not f32");
}

TEST(Tensor, HoldsAScalar) {
  Tensor tensor = 2.5F;
  EXPECT_EQ(tensor.rank(), 0U);
  EXPECT_EQ(*tensor.data<float>(), 2.5F);
  EXPECT_EQ(Tensor(true).type(), DType::Bool);
  EXPECT_EQ(Tensor(1LL).type(), DType::I64);
}

TEST(Tensor, AllocatesOnACacheLine) {
  for (int64_t count : {0, 3, 5'000'000})
    EXPECT_EQ(
        reinterpret_cast<uintptr_t>(Tensor::empty(DType::U8, {count}).data()) %
            64,
        0U);
}

TEST(Tensor, RefusesImpossibleLayouts) {
  float x = 0;
  constexpr int64_t huge = int64_t{1} << 40;
  EXPECT_ERROR(Tensor(&x, {2, -1}), "negative size");
  EXPECT_ERROR(Tensor(&x, {2, 2}, {1}), "differ in length");
  EXPECT_ERROR(Tensor(&x, {huge}, {huge}), "too large for the shape");
  EXPECT_ERROR(Tensor(&x, std::vector<int64_t>(13, 1)), "the limit is 12");
  EXPECT_ERROR(Tensor(static_cast<float *>(nullptr), {1}), "null data");
  EXPECT_ERROR(Tensor::empty(DType::F32, {huge, huge}), "is too large");
  EXPECT_ERROR(Tensor::empty(DType::F64, {huge, 1 << 16}), "out of memory");
}

TEST(Tensor, CrossesDLPackWithItsOwner) {
  auto memory = std::make_shared<std::array<bool, 6>>();
  std::weak_ptr<void> watcher = memory;
  DLManagedTensor *exported =
      Tensor(memory->data(), {2, 3}, {1, 2}, memory).toDLPack();
  void *address = memory->data();
  memory.reset();
  EXPECT_EQ(exported->dl_tensor.dtype.code, 6);
  {
    Tensor imported = Tensor::fromDLPack(exported);
    EXPECT_EQ(imported.data(), address);
    EXPECT_EQ(imported.type(), DType::Bool);
    EXPECT_THAT(list(imported.strides()), ElementsAre(1, 2));
    EXPECT_FALSE(watcher.expired());
  }
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, ViewsAPlainDLTensor) {
  uint16_t data[8] = {};
  int64_t shape[] = {2, 3};
  DLManagedTensor plain = {};
  plain.dl_tensor = {data, {kDLCPU, 0}, 2, {kDLBfloat, 16, 1}, shape, {}, 4};
  Tensor tensor = Tensor::fromDLPack(&plain);
  EXPECT_EQ(tensor.data(), data + 2);
  EXPECT_EQ(tensor.type(), DType::BF16);
  EXPECT_THAT(list(tensor.strides()), ElementsAre(3, 1));

  plain.dl_tensor.dtype = {kDLInt, 16, 1};
  EXPECT_ERROR(Tensor::fromDLPack(&plain), "unsupported DLPack type");
  plain.dl_tensor.device.device_type = kDLMetal;
  EXPECT_ERROR(Tensor::fromDLPack(&plain), "not on the CPU");
}

} // namespace
} // namespace attn
