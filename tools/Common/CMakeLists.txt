add_library(AttnToolCommon STATIC
  OutputFile.cpp
  Tool.cpp)
target_include_directories(AttnToolCommon PUBLIC ..)
target_link_libraries(AttnToolCommon PUBLIC AttnCache AttnRuntime AttnMLIR)
target_compile_definitions(AttnToolCommon PRIVATE
  ATTN_VERSION="${PROJECT_VERSION}")
