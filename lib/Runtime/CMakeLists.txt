add_library(AttnRuntime STATIC
  Arguments.cpp
  Binding.cpp
  DLPack.cpp
  Executor.cpp
  Layout.cpp
  Memory.cpp
  Size.cpp
  SizeSolver.cpp
  Tensor.cpp)
target_link_libraries(AttnRuntime
  PUBLIC AttnOptions
  PRIVATE AttnDLPack OpenMP::OpenMP_CXX)
