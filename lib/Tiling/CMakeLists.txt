attn_add_mlir_library(AttnTiling
  GuardProducts.cpp
  Reducers.cpp
  SkipDeadTiles.cpp
  SplitColumns.cpp
  TileSweeps.cpp
  Linalg/ExpandAccesses.cpp
  Linalg/Sweeps.cpp
  Linalg/TensorTile.cpp
  Linalg/ToLinalg.cpp
  LINK AttnCodegen)
