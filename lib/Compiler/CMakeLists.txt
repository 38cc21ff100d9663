attn_add_mlir_library(AttnCompiler
  Registry.cpp
  SourceLimits.cpp
  Spec.cpp
  LINK AttnGraph AttnReference AttnSimplify)
