add_subdirectory(Graph)
add_subdirectory(Kernel)
add_subdirectory(Tile)
add_subdirectory(SIMT)
