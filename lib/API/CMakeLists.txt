add_library(attn STATIC
  Kernel.cpp
  Program.cpp)
add_library(attn::attn ALIAS attn)
target_include_directories(attn PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_features(attn PUBLIC cxx_std_20)
target_link_libraries(attn PRIVATE AttnCompiler AttnRuntime AttnMLIR)
