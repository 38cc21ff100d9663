// For the targets that have no code, since CMake wants a source file in each.
