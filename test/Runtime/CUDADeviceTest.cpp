#include "Runtime/GPU/Device.h"

#include "Runtime/GPU/DeviceMemory.h"
#include "Runtime/GPU/Placement.h"
#include "Runtime/MockDriver.h"
#include "Support/Errors.h"

namespace attn {
namespace {

const std::string storeSeven = R"(
.version 7.0
.target sm_80
.address_size 64
.visible .entry seven(.param .u64 out) {
  .reg .b32 %r<2>;
  .reg .b64 %rd<2>;
  ld.param.b64 %rd1, [out];
  mov.b32 %r1, 7;
  st.global.b32 [%rd1], %r1;
  ret;
})";
const std::string names[] = {"seven"};

TEST(CUDADevice, DescribesItself) {
  Device::Properties properties = openCUDADevice(1)->getProperties();
  EXPECT_EQ(properties.name, "Mock 1");
  EXPECT_EQ(properties.capability, 80);
  EXPECT_EQ(properties.multiprocessors, 3);
  EXPECT_EQ(properties.sharedBytes, 163 << 10);
}

TEST(CUDADevice, RefusesOldAndMissingGPUs) {
  EXPECT_ERROR(openCUDADevice(2), "GPU 2 (Mock 2) is too old: it is sm_75");
  EXPECT_ERROR(openCUDADevice(3), "there is no GPU 3; the driver finds 3");
}

TEST(CUDADevice, LaunchesWithMoreThanTheUsualSharedMemory) {
  GPU gpu{openCUDADevice(1), 1};
  std::shared_ptr<void> memory = gpu.allocate(4);
  void *address = memory.get(), *parameters[] = {static_cast<void *>(&address)};
  int stream = 0, value = 0;
  gpu.device->load(storeSeven, names)
      ->launch({0, 1, 32, 100 << 10, parameters}, &stream);
  gpu.device->copyOut(&value, address, 4, &stream);
  EXPECT_EQ(value, 7);
  EXPECT_EQ(MockDriver::get().stream, &stream);
  EXPECT_EQ(MockDriver::get().ordinal, 1);
  EXPECT_EQ(MockDriver::getContextDepth(), 0);
}

TEST(CUDADevice, ExplainsFailures) {
  std::shared_ptr<Device> device = openCUDADevice(0);
  EXPECT_ERROR(device->load("nonsense", names), "cannot assemble the kernel: ");
  EXPECT_ERROR(device->load(".version 99.0", names), "driver is too old");
  EXPECT_ERROR(device->allocate(int64_t{1} << 40), "out of memory");
  int value = 0;
  EXPECT_ERROR(device->zero(&value, 4, nullptr),
               "CUDA error 1 in cuMemsetD8Async: refused by the mock");
  EXPECT_EQ(MockDriver::getContextDepth(), 0);
}

TEST(CUDADevice, PassesATensorMapsSidesAndStrides) {
  GPU gpu{openCUDADevice(0)};
  std::shared_ptr<void> memory = gpu.allocate(4096);
  alignas(128) char map[ATTN_TENSOR_MAP_BYTES];
  attn_tensor_box box{memory.get(), 2, 128, 2, {64, 8}, {0, 128}, {64, 8}};
  gpu.device->encode(box, map);
  // The same row is wider than these swizzles.
  box.swizzle_bytes = 64;
  EXPECT_ERROR(gpu.device->encode(box, map), "cuTensorMapEncodeTiled");
  box.element_bytes = 1;
  gpu.device->encode(box, map);
  box.strides[1] = 130;
  EXPECT_ERROR(gpu.device->encode(box, map), "cuTensorMapEncodeTiled");
}

TEST(CUDADevice, TakesOnlyCodeThatItCanRun) {
  Device::Properties ampere{"A100", 80, 108, 163 << 10},
      hopper{"H100", 90, 132, 227 << 10}, later{"B200", 100, 148, 227 << 10},
      small{"RTX 5090", 120, 170, 99 << 10};
  EXPECT_EQ(chooseArchitecture(small, "sm_80"), "sm_86");
  EXPECT_EQ(chooseArchitecture(small, "sm_90"), "sm_100");
  EXPECT_EQ(chooseArchitecture(later, "sm_90"), "sm_90");
  EXPECT_EQ(chooseArchitecture(ampere, ""), "sm_80");
  EXPECT_EQ(chooseArchitecture(hopper, ""), "sm_90a");
  EXPECT_EQ(chooseArchitecture(later, ""), "sm_100");
  EXPECT_EQ(chooseArchitecture(hopper, "sm_80"), "sm_80");
  EXPECT_ERROR(chooseArchitecture(ampere, "sm_86"),
               "code for sm_86 cannot run on A100, which is sm_80");
  EXPECT_ERROR(chooseArchitecture(later, "sm_90a"), "cannot run on B200");
}

} // namespace
} // namespace attn
