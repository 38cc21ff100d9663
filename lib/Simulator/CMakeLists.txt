add_library(AttnSimulator STATIC
  Accesses.cpp
  Block.cpp
  Control.cpp
  Conversions.cpp
  Copies.cpp
  Device.cpp
  Floats.cpp
  Integers.cpp
  Memory.cpp
  Numbers.cpp
  Parser.cpp
  RegisterFile.cpp
  Statement.cpp
  Synchronization.cpp
  TensorCores.cpp
  Warp.cpp)
target_link_libraries(AttnSimulator PUBLIC AttnOptions)
# Unoptimized, it is too slow to debug anything else with.
target_compile_options(AttnSimulator PRIVATE
  -O2 -ffp-contract=off -fno-math-errno)
