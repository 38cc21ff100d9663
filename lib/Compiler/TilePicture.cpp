#include "Compiler/TilePicture.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>

namespace attn {

TilePicture::Scale::Scale(int64_t positions, int64_t maxCells)
    : positions(positions),
      perCell(
          std::max<int64_t>(llvm::divideCeilSigned(positions, maxCells), 1)),
      cells(llvm::divideCeilSigned(positions, perCell)) {}

int64_t TilePicture::Scale::overlap(int64_t cell, int64_t begin,
                                    int64_t end) const {
  return std::min({end, positions, (cell + 1) * perCell}) -
         std::max(begin, cell * perCell);
}

// Characters are about twice as tall as they are wide.
TilePicture::TilePicture(int64_t rows, int64_t columns)
    : down(rows, 16), across(columns, 32), cells(down.cells * across.cells) {}

void TilePicture::add(int64_t batch, int64_t row, int64_t rowCount,
                      int64_t column, int64_t columnCount, bool isFull) {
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

std::vector<std::string> TilePicture::draw() const {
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

} // namespace attn
