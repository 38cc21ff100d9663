attn_add_mlir_library(AttnCache
  BuildId.cpp
  DiskCache.cpp
  PendingFile.cpp)
target_link_options(AttnCache INTERFACE LINKER:--build-id)
