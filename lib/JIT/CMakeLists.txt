attn_add_mlir_library(AttnJIT
  CodeGen.cpp
  IsolateLoops.cpp
  Loader.cpp
  LINK AttnCPU)
