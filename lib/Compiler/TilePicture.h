#ifndef ATTN_COMPILER_TILEPICTURE_H
#define ATTN_COMPILER_TILEPICTURE_H

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <string>
#include <vector>

namespace attn {

/// Counts the elements that a sweep visits, and draws those of its first batch.
class TilePicture {
public:
  // Characters are about twice as tall as they are wide.
  TilePicture(int64_t rows, int64_t columns)
      : down(rows, 16), across(columns, 32), cells(down.cells * across.cells) {}

  void add(int64_t batch, int64_t row, int64_t rowCount, int64_t column,
           int64_t columnCount, bool isFull) {
    (isFull ? full : mixed) += static_cast<double>(rowCount * columnCount);
    if (batch != 0)
      return;
    for (int64_t y = row / down.perCell; y < down.cells; ++y) {
      int64_t height = down.overlap(y, row, row + rowCount);
      if (height <= 0)
        break;
      for (int64_t x = column / across.perCell; x < across.cells; ++x) {
        int64_t width = across.overlap(x, column, column + columnCount);
        if (width <= 0)
          break;
        Cell &cell = cells[y * across.cells + x];
        cell.isVisited = true;
        cell.full += isFull ? height * width : 0;
      }
    }
  }

  double getFull() const { return full; }
  double getMixed() const { return mixed; }
  /// A character is `.` if nothing in it was visited, `#` if all was and was
  /// full, and `+` otherwise.
  std::vector<std::string> draw() const {
    std::vector<std::string> lines(down.cells);
    for (int64_t y = 0; y < down.cells; ++y) {
      for (int64_t x = 0; x < across.cells; ++x) {
        const Cell &cell = cells[y * across.cells + x];
        int64_t area = down.overlap(y, 0, down.positions) *
                       across.overlap(x, 0, across.positions);
        lines[y] += !cell.isVisited ? '.' : cell.full >= area ? '#' : '+';
      }
    }
    return lines;
  }

private:
  struct Cell {
    int64_t full = 0;
    bool isVisited = false;
  };
  /// Positions divided among characters.
  struct Scale {
    Scale(int64_t positions, int64_t maxCells)
        : positions(positions),
          perCell(std::max<int64_t>(llvm::divideCeilSigned(positions, maxCells),
                                    1)),
          cells(llvm::divideCeilSigned(positions, perCell)) {}
    /// How many of the positions in [begin, end) fall in a cell.
    int64_t overlap(int64_t cell, int64_t begin, int64_t end) const {
      return std::min({end, positions, (cell + 1) * perCell}) -
             std::max(begin, cell * perCell);
    }
    int64_t positions, perCell, cells;
  };

  Scale down, across;
  std::vector<Cell> cells;
  double full = 0, mixed = 0;
};

} // namespace attn

#endif // ATTN_COMPILER_TILEPICTURE_H
