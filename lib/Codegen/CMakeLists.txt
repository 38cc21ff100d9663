attn_tablegen(AttnCodegenGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name Codegen")
attn_add_mlir_library(AttnCodegen
  Classify.cpp
  Emitter.cpp
  Evaluator.cpp
  PlanWorkspace.cpp
  Task.cpp
  Tile.cpp
  LINK AttnKernel
  DEPENDS AttnCodegenGenerated)
