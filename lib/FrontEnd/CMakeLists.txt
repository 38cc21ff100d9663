attn_add_mlir_library(AttnFrontEnd FrontEnd.cpp
  LINK AttnAutodiff AttnFusion AttnSimplify AttnTiling)
