attn_tablegen(AttnTilingGenerated Passes.td
  Passes.h.inc "-gen-pass-decls -name Tiling")
attn_add_mlir_library(AttnTiling
  GuardProducts.cpp
  Reducers.cpp
  SkipDeadTiles.cpp
  SplitColumns.cpp
  TileSweeps.cpp
  Linalg/ExpandAccesses.cpp
  Linalg/Loops.cpp
  Linalg/Sweeps.cpp
  Linalg/TensorTile.cpp
  Linalg/ToLinalg.cpp
  LINK AttnCodegen
  DEPENDS AttnTilingGenerated)
