add_subdirectory(attn-run)
