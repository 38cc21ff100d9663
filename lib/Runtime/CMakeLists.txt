add_library(AttnRuntime STATIC
  Size.cpp)
target_link_libraries(AttnRuntime PUBLIC AttnOptions PRIVATE OpenMP::OpenMP_CXX)
