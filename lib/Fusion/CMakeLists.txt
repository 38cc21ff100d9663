attn_tablegen(AttnFusionGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name Fusion")
attn_add_mlir_library(AttnFusion
  Analysis.cpp
  Element.cpp
  ExpressionInliner.cpp
  Function.cpp
  Fuser.cpp
  Inliner.cpp
  KernelBuilder.cpp
  Ranges.cpp
  Reductions.cpp
  Specialize.cpp
  Updates.cpp
  LINK AttnCodegen AttnGraph
  DEPENDS AttnFusionGenerated)
