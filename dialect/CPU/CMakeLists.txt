attn_tablegen(AttnCPUDialectGenerated CPUOps.td
  CPUDialect.h.inc -gen-dialect-decls
  CPUDialect.cpp.inc -gen-dialect-defs
  CPUOps.h.inc -gen-op-decls
  CPUOps.cpp.inc -gen-op-defs)
attn_add_mlir_library(AttnCPUDialect CPUOps.cpp LINK AttnTile
  DEPENDS AttnCPUDialectGenerated)
