attn_add_mlir_library(AttnJIT
  CodeGen.cpp
  Loader.cpp
  LINK AttnCPU)
