attn_tablegen(AttnTileGenerated TileOps.td
  TileDialect.h.inc -gen-dialect-decls
  TileDialect.cpp.inc -gen-dialect-defs
  TileAttributes.h.inc -gen-attrdef-decls
  TileAttributes.cpp.inc -gen-attrdef-defs
  TileOps.h.inc -gen-op-decls
  TileOps.cpp.inc -gen-op-defs)
attn_add_mlir_library(AttnTile
  Layouts.cpp
  TileOps.cpp
  DEPENDS AttnTileGenerated)
