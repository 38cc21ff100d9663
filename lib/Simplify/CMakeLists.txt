attn_add_mlir_library(AttnSimplify
  ExpandMaskedWeights.cpp
  Inline.cpp
  MixedSums.cpp
  NumberDropouts.cpp
  OrderContractions.cpp
  Passes.cpp
  Planner.cpp
  Simplify.cpp
  LINK AttnGraph)
