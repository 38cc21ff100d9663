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
class Routine {
public:
  explicit Routine(const char *name)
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

  Routine<unsigned> init{"cuInit"};
  Routine<int, const char **> getErrorString{"cuGetErrorString"};

  Routine<int *> countDevices{"cuDeviceGetCount"};
  Routine<int *, int> getDevice{"cuDeviceGet"};
  Routine<char *, int, int> getName{"cuDeviceGetName"};
  Routine<int *, int, int> getAttribute{"cuDeviceGetAttribute"};
  Routine<Handle *, int> retainContext{"cuDevicePrimaryCtxRetain"};
  Routine<Handle> pushContext{"cuCtxPushCurrent_v2"};
  Routine<Handle *> popContext{"cuCtxPopCurrent_v2"};
  Routine<> synchronizeContext{"cuCtxSynchronize"};

  Routine<int *> exchangeCaptureMode{"cuThreadExchangeStreamCaptureMode"};
  Routine<Handle, int *, uint64_t *, Handle *, const Handle **, size_t *>
      getCapture{"cuStreamGetCaptureInfo_v2"};
  Routine<Handle *, void *, void (*)(void *), unsigned, unsigned>
      createUserObject{"cuUserObjectCreate"};
  Routine<Handle, Handle, unsigned, unsigned> giveToGraph{
      "cuGraphRetainUserObject"};

  Routine<Handle *, const void *, unsigned, int *, void **> loadModule{
      "cuModuleLoadDataEx"};
  Routine<Handle> unloadModule{"cuModuleUnload"};
  Routine<Handle *, Handle, const char *> getFunction{"cuModuleGetFunction"};
  Routine<Handle, int, int> setFunctionAttribute{"cuFuncSetAttribute"};
  Routine<const LaunchConfig *, Handle, void **, void **> launch{
      "cuLaunchKernelEx"};
  Routine<void *, int, uint32_t, void *, const uint64_t *, const uint64_t *,
          const uint32_t *, const uint32_t *, int, int, int, int>
      encodeTensorMap{"cuTensorMapEncodeTiled"};

  Routine<void **, size_t> allocate{"cuMemAlloc_v2"};
  Routine<Address> release{"cuMemFree_v2"};
  Routine<void **, size_t, unsigned> allocateOnHost{"cuMemHostAlloc"};
  Routine<void *> releaseOnHost{"cuMemFreeHost"};
  Routine<Address, const void *, size_t, Handle> copyIn{"cuMemcpyHtoDAsync_v2"};
  Routine<void *, Address, size_t, Handle> copyOut{"cuMemcpyDtoHAsync_v2"};
  Routine<Address, unsigned char, size_t, Handle> fill{"cuMemsetD8Async"};
  Routine<Handle> synchronizeStream{"cuStreamSynchronize"};

  Routine<Handle *, unsigned> createEvent{"cuEventCreate"};
  Routine<Handle> destroyEvent{"cuEventDestroy_v2"};
  Routine<Handle, Handle> recordEvent{"cuEventRecord"};
  Routine<Handle> synchronizeEvent{"cuEventSynchronize"};
  Routine<float *, Handle, Handle> getMilliseconds{"cuEventElapsedTime"};
};

} // namespace attn::cuda

#endif // ATTN_RUNTIME_GPU_CUDADRIVER_H
