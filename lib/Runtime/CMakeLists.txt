add_library(AttnRuntime STATIC
  CAPI.cpp
  Code.cpp
  Fork.cpp
  Headroom.cpp
  Kernel.cpp
  Memory.cpp
  MemoryLimit.cpp
  Program.cpp
  SizeExpr.cpp
  Binding/Binding.cpp
  Binding/SizeSolver.cpp
  CPU/Executor.cpp
  GPU/CUDADevice.cpp
  GPU/CUDADriver.cpp
  GPU/DeviceExecutor.cpp
  GPU/DeviceMemory.cpp
  GPU/Placement.cpp
  GPU/Refusals.cpp
  Tensor/DLPack.cpp
  Tensor/Layout.cpp
  Tensor/Tensor.cpp)
target_link_libraries(AttnRuntime
  PUBLIC AttnOptions
  PRIVATE AttnDLPack Threads::Threads ${CMAKE_DL_LIBS})
# Programs carry this, so it stays small and quick whatever the build type.
target_compile_options(AttnRuntime PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)
# So that programs need no libfmt at run time.
target_compile_definitions(AttnRuntime PRIVATE FMT_HEADER_ONLY)
target_compile_definitions(AttnRuntime PRIVATE ATTN_VERSION="${PROJECT_VERSION}")
if(ATTN_OPENMP)
  # GCC's OpenMP is the one whose threads PyTorch uses.
  target_link_libraries(AttnRuntime PRIVATE gomp)
  target_sources(AttnRuntime PRIVATE CPU/OpenMPPool.cpp)
else()
  target_sources(AttnRuntime PRIVATE CPU/OwnPool.cpp)
endif()
