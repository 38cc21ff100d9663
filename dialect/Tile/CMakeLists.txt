attn_tablegen(AttnTileGenerated TileOps.td TileDialect dialect TileOps op
  FLAGS -dialect=tile)
attn_add_mlir_library(AttnTile
  TileOps.cpp
  TileProgram.cpp
  LINK AttnKernel
  DEPENDS AttnTileGenerated)
