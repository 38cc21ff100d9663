add_library(AttnRuntime STATIC
  Arguments.cpp
  Binding.cpp
  CUDADevice.cpp
  CUDADriver.cpp
  DeviceExecutor.cpp
  DLPack.cpp
  Executor.cpp
  Layout.cpp
  Memory.cpp
  Placement.cpp
  Size.cpp
  SizeSolver.cpp
  Staging.cpp
  Tensor.cpp)
target_link_libraries(AttnRuntime
  PUBLIC AttnOptions
  PRIVATE AttnDLPack OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
