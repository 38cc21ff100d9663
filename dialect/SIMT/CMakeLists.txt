attn_tablegen(AttnSIMTGenerated SIMTOps.td
  SIMTDialect.h.inc -gen-dialect-decls
  SIMTDialect.cpp.inc -gen-dialect-defs
  SIMTAttributes.h.inc -gen-attrdef-decls
  SIMTAttributes.cpp.inc -gen-attrdef-defs
  SIMTOps.h.inc -gen-op-decls
  SIMTOps.cpp.inc -gen-op-defs)
attn_add_mlir_library(AttnSIMT
  Layouts.cpp
  SIMTOps.cpp
  DEPENDS AttnSIMTGenerated)
