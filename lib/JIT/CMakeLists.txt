attn_add_mlir_library(AttnJIT
  CodeGen.cpp
  Loader.cpp
  StopChecks.cpp
  ALONE Parallel.cpp PrintAssembly.cpp
  LINK AttnCPU)
