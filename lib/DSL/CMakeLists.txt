attn_add_mlir_library(AttnDSL
  Graph.cpp
  Ops.cpp
  Site.cpp
  Size.cpp
  Value.cpp
  LINK AttnAPI AttnCompiler)
