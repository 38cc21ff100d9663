attn_tablegen(AttnSIMTGenerated SIMTOps.td
  SIMTDialect dialect SIMTAttributes attrdef SIMTOps op)
attn_add_mlir_library(AttnSIMT
  Layouts.cpp
  SIMTOps.cpp
  DEPENDS AttnSIMTGenerated)
