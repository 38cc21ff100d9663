attn_tablegen(AttnAutodiffGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name Autodiff")
attn_add_mlir_library(AttnAutodiff
  Derive.cpp
  Maxima.cpp
  Partials.cpp
  Passes.cpp
  Reads.cpp
  Recompute.cpp
  Reverse.cpp
  Tangent.cpp
  Writer.cpp
  LINK AttnFusion
  DEPENDS AttnAutodiffGenerated)
