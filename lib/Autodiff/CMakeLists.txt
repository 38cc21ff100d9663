attn_add_mlir_library(AttnAutodiff
  Derive.cpp
  Maxima.cpp
  Orders.cpp
  Partials.cpp
  Passes.cpp
  Reads.cpp
  Recompute.cpp
  Reverse.cpp
  Tangent.cpp
  Writer.cpp
  LINK AttnSimplify)
