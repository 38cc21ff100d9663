#include "Compiler/Spec.h"

#include "Autodiff/Passes.h"
#include "Cache/DiskCache.h"
#include "Compiler/Origins.h"
#include "Compiler/Pipeline.h"
#include "Compiler/SpecText.h"
#include "Reference/Interpreter.h"
#include "Runtime/Archive.h"
#include "Simplify/Passes.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/JSON.h"

#include <fmt/format.h>

using namespace mlir;

namespace attn {

//===----------------------------------------------------------------------===//
// Diagnostics
//===----------------------------------------------------------------------===//

static StringRef spell(DiagnosticSeverity severity) {
  if (severity == DiagnosticSeverity::Error)
    return "error";
  return severity == DiagnosticSeverity::Warning ? "warning" : "note";
}

/// The line that `place` is in with a caret under it, if the line is the spec's
/// own and short enough to read.
static std::string quote(const llvm::SourceMgr &sources, FileLineColLoc place) {
  constexpr size_t maxWidth = 200;
  if (!place.getColumn() || !sources.getNumBuffers())
    return "";
  const llvm::MemoryBuffer &spec =
      *sources.getMemoryBuffer(sources.getMainFileID());
  if (place.getFilename() != spec.getBufferIdentifier())
    return "";
  StringRef line = spec.getBuffer();
  for (unsigned number = 1; number < place.getLine(); ++number)
    line = line.split('\n').second;
  line = line.split('\n').first.rtrim();
  if (line.empty() || line.size() > maxWidth)
    return "";
  std::string indent = line.take_front(place.getColumn() - 1).str();
  std::ranges::replace_if(indent, [](char c) { return c != '\t'; }, ' ');
  return line.str() + "\n" + indent + "^\n";
}

/// Unlike MLIR's own handler, this opens no files.
static std::string describe(const llvm::SourceMgr &sources, Location loc,
                            StringRef severity, StringRef message) {
  // MLIR starts each syntax error with the name of the op being parsed.
  if (message.starts_with("custom op '"))
    message = message.split("' ").second;
  std::string text = fmt::format("{}: {}\n", severity.str(), message.str());
  if (auto place = loc->findInstanceOf<FileLineColLoc>())
    text = fmt::format("{}{}: {}{}", graph::describeLocation(place),
                       place.getColumn() ? fmt::format(":{}", place.getColumn())
                                         : "",
                       text, quote(sources, place));
  if (auto call = loc->findInstanceOf<CallSiteLoc>())
    text += describe(sources, call.getCaller(), "note", "called from here");
  // A message may quote one byte of a character.
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

ScopedDiagnosticHandler collectDiagnostics(MLIRContext &context,
                                           const llvm::SourceMgr &sources,
                                           Diagnostics &diagnostics) {
  auto handle = [&](Diagnostic &diagnostic) {
    auto append = [&](const Diagnostic &one) {
      diagnostics.text += describe(sources, one.getLocation(),
                                   spell(one.getSeverity()), one.str());
    };
    append(diagnostic);
    llvm::for_each(diagnostic.getNotes(), append);
  };
  return {&context, handle};
}

//===----------------------------------------------------------------------===//
// Spec
//===----------------------------------------------------------------------===//

static LogicalResult checkHoldsOnlyGraphs(Block &file) {
  for (Operation &op : file)
    if (!isa<graph::GraphOp, graph::ImportOp>(op))
      return emitError(op.getLoc())
             << "a spec holds only attn.graph and attn.import, not "
             << op.getName();
  return success();
}

void Spec::parse(Diagnostics &diagnostics) {
  if (prepared)
    return;
  context.loadDialect<graph::GraphDialect>();
  context.printOpOnDiagnostic(false);
  auto collector = collectDiagnostics(context, sources, diagnostics);
  if (failed(checkSourceLimits(sources, context)))
    diagnostics.fail();

  module = parseSourceFile<ModuleOp>(sources, ParserConfig(&context));
  if (!module || failed(checkHoldsOnlyGraphs(*module->getBody())))
    diagnostics.fail();
  applyOrigins(*module);
  if (failed(graph::inlineCalls(*module)))
    diagnostics.fail();

  // Only now, so that a spec cannot reach the parsers of other dialects.
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  if (failed(prepare()))
    diagnostics.fail();
}

std::string Spec::remember(StringRef question, Diagnostics &diagnostics,
                           function_ref<std::string()> findAnswer) const {
  if (!usesCache)
    return findAnswer();
  // Messages hold the file's name.
  cache::DiskEntry entry(Archive::write(getFile().getBufferIdentifier().str(),
                                        getFile().getBuffer().str(),
                                        question.str()));
  std::string answer;
  if (std::optional<std::string> stored = entry.read()) {
    Archive::read(*stored, answer, diagnostics.text);
    return answer;
  }
  answer = findAnswer();
  entry.write(Archive::write(answer, diagnostics.text));
  return answer;
}

Spec::Spec(std::string_view text, std::string_view name,
           Diagnostics &diagnostics, bool usesCache)
    : usesCache(usesCache) {
  if (text.size() > maxSpecBytes)
    diagnostics.fail(
        fmt::format("{}: error: the spec is past the limit of 1 MiB", name));
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(decodeSpec(text), name), SMLoc());
  auto find = [&] { return Archive::write(findSignature(diagnostics)); };
  Archive::read(remember("signature", diagnostics, find), signature);
}

std::string Spec::derive(Derivative kind, const std::vector<std::string> &wrt,
                         const std::vector<std::string> &of,
                         Diagnostics &diagnostics) {
  std::scoped_lock lock(mutex);
  return remember(
      "derivative" + Archive::write(kind, wrt, of), diagnostics, [&] {
        parse(diagnostics);
        auto collector = collectDiagnostics(context, sources, diagnostics);
        OwningOpRef<graph::GraphOp> derived = graph::getEntry(*module).clone();
        if (failed(autodiff::derive(*derived, kind, wrt, of)))
          diagnostics.fail();
        recordOrigins(*derived);
        std::string text;
        llvm::raw_string_ostream stream(text);
        derived->print(stream, OpPrintingFlags().assumeVerified());
        return text;
      });
}

void Spec::withInterpreter(const Specialization &facts, const attn_call &call,
                           Diagnostics &diagnostics,
                           function_ref<void(reference::Interpreter &)> use) {
  std::scoped_lock lock(mutex);
  parse(diagnostics);
  reference::Interpreter interpreter(graph::getEntry(*module), signature, facts,
                                     call);
  require(interpreter.attempt(use), diagnostics);
}

void Spec::interpret(const Specialization &facts, const attn_call &call,
                     Diagnostics &diagnostics) {
  withInterpreter(facts, call, diagnostics,
                  std::mem_fn(&reference::Interpreter::run));
}

} // namespace attn
