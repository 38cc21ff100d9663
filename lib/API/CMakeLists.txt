add_library(AttnAPI STATIC
  CAPI.cpp
  Compile.cpp)
target_link_libraries(AttnAPI PUBLIC AttnCompiler AttnRuntime AttnSimulator)
