attn_add_mlir_library(AttnAOT
  Header.cpp
  Object.cpp
  Plan.cpp
  LINK AttnCompiler)
