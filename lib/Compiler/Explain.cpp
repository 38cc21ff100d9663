// The text of `--explain`. What it says of the CPU's tiles comes from running
// the kernel, so it holds for masks that are loaded too. A GPU runs nothing.

#include "CPU/Tiles.h"
#include "Compiler/Spec.h"
#include "Compiler/TilePicture.h"
#include "GPU/Passes.h"
#include "Runtime/CPU/Executor.h"
#include "Tile/TileProgram.h"
#include "llvm/Support/SaveAndRestore.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

using namespace mlir;

namespace attn {

using fusion::KernelSummary;
using kernel::Role;

/// The pictures that the running survey draws in, by kernel.
static thread_local TilePicture *surveyed = nullptr;

static void notePatch(int64_t kernel, int64_t batch, int64_t row, int64_t rows,
                      int64_t column, int64_t columns, int64_t isFull) {
  surveyed[kernel].add(batch, row, rows, column, columns, isFull != 0);
}

static graph::Shape extentsOf(const KernelSummary &summary, Role role) {
  graph::Shape extents;
  for (const KernelSummary::NamedAxis &axis : summary.axes)
    if (axis.role == role)
      extents.push_back(axis.size);
  return extents;
}

static SizeExpr countOf(const KernelSummary &summary, Role role) {
  return llvm::product_of(extentsOf(summary, role));
}

/// The multiply-adds for each element of a sweep's matrix.
static SizeExpr countProducts(kernel::SweepOp sweep,
                              const KernelSummary &summary) {
  SizeExpr all = 0;
  auto count = [&](ValueRange features) {
    SizeExpr products = 1;
    for (Value axis : features)
      products = products *
                 summary.axes[cast<BlockArgument>(axis).getArgNumber()].size;
    all = all + products;
  };
  tile::TileProgram program(sweep);
  for (tile::ContractOp product : program.products)
    count(product.getDepth());
  for (const tile::Reduction &sum : program.reductions)
    if (sum.values)
      count(sum.width);
  return all;
}

static std::string describeCPUTiles(Operation *kernel) {
  cpu::Tiles tiles = cpu::Tiles::read(kernel);
  return fmt::format("{} rows x {} columns, lanes along {}", tiles.panel,
                     tiles.columns, tiles.rowLanes ? "the rows" : "memory");
}

/// Spelled as ATTN_TILES takes them.
static std::string describeGPUTiles(Operation *kernel) {
  std::vector<std::string> settings;
  if (auto tiles = kernel->getAttrOfType<DictionaryAttr>(tileSizesName))
    for (NamedAttribute tile : tiles)
      if (auto value = dyn_cast<IntegerAttr>(tile.getValue()))
        settings.push_back(fmt::format("{}:{}", tile.getName().str(),
                                       value.getValue().getZExtValue()));
  return llvm::join(settings, ",");
}

/// Runs the host's code on a device that only takes notes.
static std::string describeLaunches(const Executable &executable,
                                    const attn_call &call) {
  struct Notes : attn_call {
    std::string *text;
  };
  static constexpr attn_device device = {
      [](const attn_call *call, int64_t, int64_t blocks, int64_t threads,
         int64_t sharedBytes, void **) {
        if (blocks > 0)
          *static_cast<const Notes *>(call)->text += fmt::format(
              "launch: {} blocks of {} threads, {} bytes of shared memory\n",
              blocks, threads, sharedBytes);
      },
      [](const attn_call *, const attn_tensor_box *, void *) {}};
  std::string text;
  Notes notes{call, &text};
  notes.device = &device;
  executable.entry(&notes);
  return text;
}

/// A line for each value: its home, and why.
static std::string describePlan(ArrayRef<fusion::Temporary> values) {
  static constexpr const char *homes[] = {"tile", "block", "stored"};
  SetVector<std::string, std::vector<std::string>, std::set<std::string>> lines;
  for (auto [home, word] : llvm::enumerate(homes))
    for (const fusion::Temporary &value : values)
      if (value.home == static_cast<plan::Home>(home))
        lines.insert(fmt::format(
            "{}: {} {}{}{}\n", word, value.name, graph::spellShape(value.shape),
            value.reason.empty() ? "" : ", because ", value.reason));
  return llvm::join(lines, "");
}

namespace {

/// One kernel's part of the text.
struct KernelReport {
  KernelReport(Operation *op, KernelSummary fused, const SizeValues &sizes,
               bool isForGPU)
      : summary(std::move(fused)), sizes(sizes), isForGPU(isForGPU),
        tiles(isForGPU ? describeGPUTiles(op) : describeCPUTiles(op)) {
    if (auto sweep = dyn_cast<kernel::SweepOp>(op))
      summary.productsPerElement = countProducts(sweep, summary);
  }

  int64_t evaluate(const SizeExpr &size) const {
    return size.evaluate(sizes).value_or(0);
  }
  TilePicture makePicture() const {
    // Outer row axes, such as grouped heads, would only repeat the picture.
    graph::Shape rows = extentsOf(summary, Role::Row);
    return {rows.empty() ? 1 : evaluate(rows.back()),
            evaluate(countOf(summary, Role::Column))};
  }
  std::string describe(const TilePicture &picture) const;

  KernelSummary summary;
  const SizeValues &sizes;
  bool isForGPU;
  std::string tiles;
};

} // namespace

std::string KernelReport::describe(const TilePicture &picture) const {
  std::string text = summary.form;
  if (!summary.fused.empty())
    text += fmt::format(" of {}", fmt::join(summary.fused, " "));
  if (!summary.writes.empty())
    text += fmt::format(" -> {}", fmt::join(summary.writes, ", "));
  text += "\n";
  auto line = [&](StringRef title, const std::string &content) {
    text += fmt::format("  {:<8} {}\n", title.str(), content);
  };

  for (Role role :
       {Role::Batch, Role::Row, Role::Column, Role::Depth, Role::Width}) {
    std::vector<std::string> axes;
    for (const KernelSummary::NamedAxis &axis : summary.axes)
      if (axis.role == role)
        axes.push_back(fmt::format("{} < {}", axis.label, axis.size.str()));
    if (!axes.empty() && summary.form != "copy" && summary.form != "check")
      line(stringifyRole(role), llvm::join(axes, ", "));
  }
  std::string cut;
  for (const KernelSummary::NamedAxis &axis : summary.axes)
    if (axis.isCut)
      cut += fmt::format("{} {}", cut.empty() ? ", along" : "", axis.label);
  if (summary.loop > 0)
    line("blocks", fmt::format("in loop {}{}", summary.loop, cut));
  if (summary.form != "sweep")
    return text;

  SizeExpr elements = countOf(summary, Role::Batch) *
                      countOf(summary, Role::Row) *
                      countOf(summary, Role::Column);
  double count = 1;
  for (Role role : {Role::Batch, Role::Row, Role::Column})
    count *= static_cast<double>(evaluate(countOf(summary, role)));
  if (summary.productsPerElement == 0)
    line("cost", fmt::format("{} = {:.3g} terms", elements.str(), count));
  else
    line("cost", fmt::format("{} = {:.3g} flops if no tile is skipped",
                             (2 * elements * summary.productsPerElement).str(),
                             2 * count *
                                 static_cast<double>(
                                     evaluate(summary.productsPerElement))));
  line("tiles", tiles);
  if (isForGPU || summary.loop > 0 || picture.getFull() == count)
    return text;
  auto percent = [&](double part) { return 100 * part / count; };
  line("visited",
       fmt::format("{:.1f}% full (#), {:.1f}% mixed (+), {:.1f}% dead (.)",
                   percent(picture.getFull()), percent(picture.getMixed()),
                   percent(std::max(0.0, count - picture.getFull() -
                                             picture.getMixed()))));
  for (const std::string &row : picture.draw())
    line("", row);
  return text;
}

std::string Spec::explain(const Specialization &facts, const Options &options,
                          const attn_call &call, Diagnostics &diagnostics) {
  bool isForGPU = !facts.gpu.empty();
  SizeValues sizes = signature.nameSizes(call.sizes);
  std::string processor;
  fusion::Fused fused;
  std::vector<KernelReport> kernels;
  auto noteKernels = [&](fusion::Fused summaries, ModuleOp tiled,
                         StringRef name) {
    fused = std::move(summaries);
    processor = name;
    tiled.walk([&](Operation *op) {
      if (isa<kernel::LoopOp, kernel::SweepOp>(op) &&
          !op->hasAttr(gpu::packsName))
        kernels.emplace_back(op, fused.summarize(op, kernels.size()), sizes,
                             isForGPU);
    });
  };
  Survey survey{noteKernels, reinterpret_cast<void *>(notePatch)};
  Executable executable = compile(facts, options, &survey, diagnostics);

  auto pictures =
      llvm::map_to_vector<0>(kernels, std::mem_fn(&KernelReport::makePicture));
  llvm::SaveAndRestore drawing(surveyed, pictures.data());
  try {
    if (!isForGPU)
      execute(executable, call, /*threads=*/1);
  } catch (const Error &error) {
    diagnostics.fail(error.what());
  }

  std::vector<std::string> values;
  for (const std::string &symbol : signature.sizes)
    values.push_back(fmt::format("{}={}", symbol, sizes[symbol]));
  std::string text = fmt::format("@{} on {}, with {}\n", signature.name,
                                 processor, fmt::join(values, " "));
  if (!signature.featureSizes.empty())
    text += fmt::format("compiled for these values of {}\n",
                        fmt::join(signature.featureSizes, ", "));
  for (auto [number, kernel] : llvm::enumerate(kernels))
    text +=
        fmt::format("\n{}. {}", number + 1, kernel.describe(pictures[number]));
  text += "\n";
  text += rewrites + describePlan(fused.temporaries);
  if (isForGPU)
    return text + describeLaunches(executable, call) +
           fmt::format("workspace: {} bytes\n",
                       executable.workspaceBytes(&call));
  attn_call alone = call;
  alone.workers = 1;
  return text + fmt::format("workspace: {} bytes on one thread\n",
                            executable.workspaceBytes(&alone));
}

} // namespace attn
