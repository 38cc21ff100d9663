attn_tablegen(AttnTilingGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name Tiling")
attn_add_mlir_library(AttnTiling
  ExpandAccesses.cpp
  Loops.cpp
  Reduction.cpp
  Sweeps.cpp
  TensorTile.cpp
  TileProgram.cpp
  LINK AttnCodegen
  DEPENDS AttnTilingGenerated)
