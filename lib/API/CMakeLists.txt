add_library(AttnAPI STATIC
  Kernel.cpp
  Program.cpp)
target_link_libraries(AttnAPI PUBLIC AttnCompiler AttnRuntime AttnSimulator AttnMLIR)
