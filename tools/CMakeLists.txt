add_subdirectory(attn-opt)
add_subdirectory(attn-run)
