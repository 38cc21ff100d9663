#include "CPU/Schedules/Siblings.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace attn::cpu {

Expr Siblings::countGroups() const {
  return most.is(1) ? batch->size
                    : batch->size / length() * ceilDiv(length(), most);
}

Expr Siblings::locate(const Expr &group) const {
  if (most.is(1))
    return group;
  Expr groups = ceilDiv(length(), most);
  return group / groups * length() + group % groups * most;
}

Expr Siblings::countFrom(const Expr &first) const {
  return most.is(1) ? 1 : min(most, length() - first % length());
}

void Siblings::forEach(Task &task, const Expr &first,
                       function_ref<void()> body) const {
  if (most.is(1))
    return body();
  task.b.forRange(0, countFrom(first), 1, [&](const Expr &number) {
    llvm::SaveAndRestore enter(current, number);
    task.inBatch(*batch, first + number, body);
  });
}

} // namespace attn::cpu
