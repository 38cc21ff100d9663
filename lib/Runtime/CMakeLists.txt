add_library(AttnRuntime STATIC
  Archive.cpp
  Arguments.cpp
  Binding.cpp
  CAPI.cpp
  Code.cpp
  CUDADevice.cpp
  CUDADriver.cpp
  DeviceExecutor.cpp
  DLPack.cpp
  Executor.cpp
  Kernel.cpp
  Layout.cpp
  Memory.cpp
  MemoryLimit.cpp
  Placement.cpp
  Program.cpp
  Size.cpp
  SizeSolver.cpp
  Staging.cpp
  Tensor.cpp)
target_link_libraries(AttnRuntime
  PUBLIC AttnOptions
  PRIVATE AttnDLPack Threads::Threads ${CMAKE_DL_LIBS})
# Programs carry this, so it stays small and quick whatever the build type.
target_compile_options(AttnRuntime PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)
# So that programs need no libfmt at run time.
target_compile_definitions(AttnRuntime PRIVATE FMT_HEADER_ONLY)
target_compile_definitions(AttnRuntime PRIVATE ATTN_VERSION="${PROJECT_VERSION}")
if(ATTN_OPENMP)
  target_link_libraries(AttnRuntime PRIVATE OpenMP::OpenMP_CXX)
  target_sources(AttnRuntime PRIVATE OpenMPPool.cpp)
else()
  target_sources(AttnRuntime PRIVATE OwnPool.cpp)
endif()
