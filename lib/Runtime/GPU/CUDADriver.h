#ifndef ATTN_RUNTIME_GPU_CUDADRIVER_H
#define ATTN_RUNTIME_GPU_CUDADRIVER_H

#include <cstddef>
#include <cstdint>

namespace attn::cuda {

/// A context, module, function, stream, event, graph or user object.
using Handle = void *;
/// CUdeviceptr is a 64-bit integer, which calls pass just as they do this.
using Address = const void *;

/// The values of cuda.h that we use.
enum : int16_t {
  Success = 0,
  ErrorOutOfMemory = 2,
  ErrorStubLibrary = 34,
  ErrorNoDevice = 100,
  ErrorUnsupportedPTXVersion = 222,

  DeviceMultiprocessors = 16,
  DeviceCapabilityMajor = 75,
  DeviceCapabilityMinor = 76,
  DeviceSharedBytesOptIn = 97,
  FunctionMaxDynamicSharedBytes = 8,
  JITErrorLog = 5,
  JITErrorLogBytes = 6,
  CaptureModeRelaxed = 2,
  CaptureStatusActive = 1,
  HostMemoryPortable = 1,
  HostMemoryMapped = 2,
  UserObjectNoDestructorSync = 1,
  UserObjectMove = 1,
  LaunchOverlapsEarlierKernel = 6,

  TensorMapU8 = 0,
  TensorMapU16 = 1,
  TensorMapU32 = 2,
  TensorMapU64 = 4,
  TensorMapInterleaveNone = 0,
  TensorMapSwizzleNone = 0,
  TensorMapSwizzle32 = 1,
  TensorMapSwizzle64 = 2,
  TensorMapSwizzle128 = 3,
  TensorMapPromoteTo128 = 2,
  TensorMapFillZero = 0
};

struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

struct LaunchConfig {
  unsigned grid[3], block[3], sharedBytes;
  Handle stream;
  const LaunchAttribute *attributes;
  unsigned attributeCount;
};

/// Throws unless `status` is Success. `name` is the function that gave it.
void check(int status, const char *name);

void *findSymbol(const char *name);

/// A function of the driver, which is looked up when the driver is opened.
template <typename... Parameters>
class Function {
public:
  explicit Function(const char *name)
      : name(name),
        address(reinterpret_cast<int (*)(Parameters...)>(findSymbol(name))) {}

  /// Throws if it fails.
  void operator()(Parameters... arguments) const {
    check(attempt(arguments...), name);
  }
  /// Gives the status, which is `missing` if the driver is too old to have it.
  int attempt(Parameters... arguments) const {
    return address ? address(arguments...) : missing;
  }

  static constexpr int missing = -1;

private:
  const char *name;
  int (*address)(Parameters...);
};

/// The part of the CUDA driver API that we use. Building needs no CUDA.
struct Driver {
  /// Opens the driver on first use. Throws if there is none, or no GPU.
  static const Driver &get();

  Function<unsigned> init{"cuInit"};
  Function<int, const char **> getErrorString{"cuGetErrorString"};

  Function<int *> countDevices{"cuDeviceGetCount"};
  Function<int *, int> getDevice{"cuDeviceGet"};
  Function<char *, int, int> getName{"cuDeviceGetName"};
  Function<int *, int, int> getAttribute{"cuDeviceGetAttribute"};
  Function<Handle *, int> retainContext{"cuDevicePrimaryCtxRetain"};
  Function<Handle> pushContext{"cuCtxPushCurrent_v2"};
  Function<Handle *> popContext{"cuCtxPopCurrent_v2"};
  Function<> synchronizeContext{"cuCtxSynchronize"};

  Function<int *> exchangeCaptureMode{"cuThreadExchangeStreamCaptureMode"};
  Function<Handle, int *, uint64_t *, Handle *, const Handle **, size_t *>
      getCapture{"cuStreamGetCaptureInfo_v2"};
  Function<Handle *, void *, void (*)(void *), unsigned, unsigned>
      createUserObject{"cuUserObjectCreate"};
  Function<Handle, Handle, unsigned, unsigned> giveToGraph{
      "cuGraphRetainUserObject"};

  Function<Handle *, const void *, unsigned, int *, void **> loadModule{
      "cuModuleLoadDataEx"};
  Function<Handle> unloadModule{"cuModuleUnload"};
  Function<Handle *, Handle, const char *> getFunction{"cuModuleGetFunction"};
  Function<Handle, int, int> setFunctionAttribute{"cuFuncSetAttribute"};
  Function<const LaunchConfig *, Handle, void **, void **> launch{
      "cuLaunchKernelEx"};
  Function<void *, int, uint32_t, void *, const uint64_t *, const uint64_t *,
           const uint32_t *, const uint32_t *, int, int, int, int>
      encodeTensorMap{"cuTensorMapEncodeTiled"};

  Function<void **, size_t> allocate{"cuMemAlloc_v2"};
  Function<Address> release{"cuMemFree_v2"};
  Function<void **, size_t, unsigned> allocateOnHost{"cuMemHostAlloc"};
  Function<void *> releaseOnHost{"cuMemFreeHost"};
  Function<Address, const void *, size_t, Handle> copyIn{
      "cuMemcpyHtoDAsync_v2"};
  Function<void *, Address, size_t, Handle> copyOut{"cuMemcpyDtoHAsync_v2"};
  Function<Address, unsigned char, size_t, Handle> fill{"cuMemsetD8Async"};
  Function<Handle> synchronizeStream{"cuStreamSynchronize"};

  Function<Handle *, unsigned> createEvent{"cuEventCreate"};
  Function<Handle> destroyEvent{"cuEventDestroy_v2"};
  Function<Handle, Handle> recordEvent{"cuEventRecord"};
  Function<Handle> synchronizeEvent{"cuEventSynchronize"};
  Function<float *, Handle, Handle> getMilliseconds{"cuEventElapsedTime"};
};

} // namespace attn::cuda

#endif // ATTN_RUNTIME_GPU_CUDADRIVER_H
