attn_add_mlir_library(AttnPlan
  Plan.cpp
  Reads.cpp
  Uses.cpp
  LINK AttnAnalysis)
