add_executable(attn-run
  attn-run.cpp
  Benchmark.cpp
  CommandLine.cpp
  Compare.cpp
  Elements.cpp
  Inputs.cpp
  OutputFile.cpp
  RandomInputs.cpp
  Safetensors.cpp)
target_link_libraries(attn-run PRIVATE attn AttnRuntime AttnMLIR)
set_source_files_properties(CommandLine.cpp PROPERTIES
  COMPILE_DEFINITIONS ATTN_VERSION="${PROJECT_VERSION}")
