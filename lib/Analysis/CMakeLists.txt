attn_add_mlir_library(AttnAnalysis
  Analysis.cpp
  Contraction.cpp
  Lengths.cpp
  Weighting.cpp
  LINK AttnGraph)
