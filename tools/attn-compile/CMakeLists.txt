add_executable(attn-compile attn-compile.cpp)
target_link_libraries(attn-compile PRIVATE AttnAOT AttnToolCommon)
