attn_tablegen(AttnSimplifyGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name Simplify")

attn_add_mlir_library(AttnSimplify
  ExpandMaskedWeights.cpp
  Inline.cpp
  MixedSums.cpp
  NumberDropouts.cpp
  OrderContractions.cpp
  Passes.cpp
  Planner.cpp
  Simplify.cpp
  LINK AttnGraph
  DEPENDS AttnSimplifyGenerated)
