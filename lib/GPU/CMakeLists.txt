attn_tablegen(AttnGPUGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name GPU")
attn_add_mlir_library(AttnGPU
  Machine.cpp
  LINK AttnCodegen
  DEPENDS AttnGPUGenerated)
