# libFuzzer's programs for the parsers. scripts/sanitize builds and runs them.

function(attn_add_fuzzer name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endfunction()

attn_add_fuzzer(fuzz-patterns PatternFuzzer.cpp AttnGraph)
attn_add_fuzzer(fuzz-specs SpecFuzzer.cpp AttnRunTensors)
attn_add_fuzzer(fuzz-tensor-files TensorFileFuzzer.cpp AttnRunTensors)
