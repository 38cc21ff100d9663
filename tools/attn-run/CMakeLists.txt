# The fuzzers link these too.
add_library(AttnRunTensors STATIC
  Check.cpp
  Elements.cpp
  RandomInputs.cpp
  Safetensors.cpp)
target_link_libraries(AttnRunTensors PUBLIC AttnAPI AttnToolCommon)

add_executable(attn-run
  attn-run.cpp
  Benchmark.cpp
  CommandLine.cpp
  Compare.cpp
  GuardPages.cpp
  Inputs.cpp
  NearMisses.cpp)
target_link_libraries(attn-run PRIVATE AttnRunTensors)
