# libFuzzer's programs for the parsers. scripts/sanitize builds and runs them.

function(attn_add_fuzzer name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE AttnRunTensors)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endfunction()

attn_add_fuzzer(fuzz-patterns PatternFuzzer.cpp)
attn_add_fuzzer(fuzz-specs SpecFuzzer.cpp)
attn_add_fuzzer(fuzz-tensor-files TensorFileFuzzer.cpp)
