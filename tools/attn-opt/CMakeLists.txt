add_executable(attn-opt attn-opt.cpp)
target_link_libraries(attn-opt PRIVATE AttnCompiler AttnToolCommon)
