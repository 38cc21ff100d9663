add_executable(attn-run
  attn-run.cpp
  Benchmark.cpp
  CommandLine.cpp
  Compare.cpp
  Elements.cpp
  GuardPages.cpp
  Inputs.cpp
  RandomInputs.cpp
  Safetensors.cpp)
target_link_libraries(attn-run PRIVATE AttnAPI AttnToolCommon)
