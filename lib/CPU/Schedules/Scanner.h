#ifndef ATTN_CPU_SCHEDULES_SCANNER_H
#define ATTN_CPU_SCHEDULES_SCANNER_H

#include "Codegen/Classify.h"
#include "Codegen/Task.h"

namespace attn::cpu {

/// Scans a tile with vectors.
class VectorScanner : public Scanner {
public:
  VectorScanner(Task &task, const Strip &rows, const Strip &columns,
                int64_t vectorBytes)
      : Scanner(task.getUniforms(), rows, columns), task(task),
        vectorBytes(vectorBytes) {}

  void includePoint(const Bounds &bounds, Read read) override;
  void includeTile(const Bounds &bounds, mlir::Value value, Read read) override;

private:
  Loops loopsOver(mlir::Value value, unsigned resultBits) const;
  void include(const Loops &loops, const Bounds &bounds, Read read);

  Task &task;
  int64_t vectorBytes;
};

} // namespace attn::cpu

#endif // ATTN_CPU_SCHEDULES_SCANNER_H
