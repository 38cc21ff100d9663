attn_tablegen(AttnTileGenerated TileOps.td
  TileDialect.h.inc "-gen-dialect-decls -dialect tile"
  TileDialect.cpp.inc "-gen-dialect-defs -dialect tile"
  TileOps.h.inc -gen-op-decls
  TileOps.cpp.inc -gen-op-defs)
attn_add_mlir_library(AttnTile
  TileOps.cpp
  TileProgram.cpp
  LINK AttnKernel
  DEPENDS AttnTileGenerated)
