attn_tablegen(AttnGraphGenerated GraphOps.td
  GraphDialect dialect GraphEnums enum GraphInterfaces op-interface
  GraphAttrs attrdef GraphTypes typedef GraphOps op
  FLAGS -dialect=attn -attrdefs-dialect=attn -typedefs-dialect=attn)

# One {"name", "text"} for each file of the standard library.
file(GLOB libraries CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/stdlib/*.mlir)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${libraries})
set(entries "")
foreach(library IN LISTS libraries)
  get_filename_component(name ${library} NAME_WE)
  file(READ ${library} text)
  string(APPEND entries "{\"${name}\", R\"mlir(${text})mlir\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/Graph/StandardLibrary.inc
  CONTENT "@entries@" @ONLY)

attn_add_mlir_library(AttnGraph
  Builder.cpp
  Calls.cpp
  Constraints.cpp
  Domain.cpp
  Elementwise.cpp
  Exclusion.cpp
  Expression.cpp
  ExpressionParser.cpp
  ExpressionPrinter.cpp
  Formula.cpp
  GraphDialect.cpp
  GraphOps.cpp
  GraphParser.cpp
  GraphPrinter.cpp
  Hints.cpp
  Import.cpp
  IndexSpace.cpp
  Names.cpp
  OpParser.cpp
  Operators.cpp
  Pattern.cpp
  Ranges.cpp
  Signature.cpp
  SizeParser.cpp
  Sizes.cpp
  LINK AttnRuntime
  DEPENDS AttnGraphGenerated)
