#ifndef ATTN_COMPILER_TILEPICTURE_H
#define ATTN_COMPILER_TILEPICTURE_H

#include <cstdint>
#include <string>
#include <vector>

namespace attn {

/// Counts the elements that a sweep visits, and draws those of its first batch.
class TilePicture {
public:
  TilePicture(int64_t rows, int64_t columns);

  void add(int64_t batch, int64_t row, int64_t rowCount, int64_t column,
           int64_t columnCount, bool isFull);
  double getFull() const { return full; }
  double getMixed() const { return mixed; }
  /// A character is `.` if nothing in it was visited, `#` if all was and was
  /// full, and `+` otherwise.
  std::vector<std::string> draw() const;

private:
  struct Cell {
    int64_t full = 0;
    bool isVisited = false;
  };
  /// Positions divided among characters.
  struct Scale {
    Scale(int64_t positions, int64_t maxCells);
    /// How many of the positions in [begin, end) fall in a cell.
    int64_t overlap(int64_t cell, int64_t begin, int64_t end) const;
    int64_t positions, perCell, cells;
  };

  Scale down, across;
  std::vector<Cell> cells;
  double full = 0, mixed = 0;
};

} // namespace attn

#endif // ATTN_COMPILER_TILEPICTURE_H
