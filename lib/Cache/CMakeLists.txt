attn_add_mlir_library(AttnCache
  BuildId.cpp
  DiskCache.cpp)
target_link_options(AttnCache INTERFACE LINKER:--build-id)
