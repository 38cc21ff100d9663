attn_tablegen(AttnCPUDialectGenerated CPUOps.td CPUDialect dialect CPUOps op)
attn_add_mlir_library(AttnCPUDialect CPUOps.cpp LINK AttnTile
  DEPENDS AttnCPUDialectGenerated)
