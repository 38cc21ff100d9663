attn_tablegen(AttnJITGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name JIT")
attn_add_mlir_library(AttnJIT
  CodeGen.cpp
  Loader.cpp
  StopChecks.cpp
  ALONE Parallel.cpp PrintAssembly.cpp
  LINK AttnCPU
  DEPENDS AttnJITGenerated)
