#ifndef ATTN_GPU_EMIT_SCANNER_H
#define ATTN_GPU_EMIT_SCANNER_H

#include "Codegen/Classify.h"
#include "GPU/Emit/Thread.h"

namespace attn::gpu {

/// Scans a tile with a team of lanes, which all get the result.
class TeamScanner : public Scanner {
public:
  TeamScanner(const Thread &at, const Strip &rows, const Strip &columns,
              int64_t team)
      : Scanner(at, rows, columns), at(at), team(team) {}

  void includePoint(const Bounds &bounds, Read read) override;
  void includeTile(const Bounds &bounds, mlir::Value value, Read read) override;

private:
  const Thread &at;
  int64_t team;
};

} // namespace attn::gpu

#endif // ATTN_GPU_EMIT_SCANNER_H
