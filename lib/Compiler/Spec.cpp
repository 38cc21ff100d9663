#include "Compiler/Spec.h"

#include "Autodiff/Passes.h"
#include "Cache/DiskCache.h"
#include "Compiler/Origins.h"
#include "Compiler/Registry.h"
#include "Compiler/SourceLimits.h"
#include "Compiler/SpecState.h"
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

Spec::Spec(std::unique_ptr<SpecState> state) : state(std::move(state)) {}
Spec::~Spec() = default;

static LogicalResult checkHoldsOnlyGraphs(Block &file) {
  for (Operation &op : file)
    if (!isa<graph::GraphOp, graph::ImportOp>(op))
      return emitError(op.getLoc())
             << "a spec holds only attn.graph and attn.import, not "
             << op.getName();
  return success();
}

LogicalResult SpecState::parse(Diagnostics &diagnostics) {
  if (prepared)
    return success();
  context.loadDialect<graph::GraphDialect>();
  context.printOpOnDiagnostic(false);
  auto collector = collectDiagnostics(context, sources, diagnostics);
  if (failed(checkSourceLimits(sources, context)))
    return failure();

  module = parseSourceFile<ModuleOp>(sources, ParserConfig(&context));
  if (!module || failed(checkHoldsOnlyGraphs(*module->getBody())))
    return failure();
  applyOrigins(*module);
  if (failed(graph::inlineCalls(*module)))
    return failure();

  // Only now, so that a spec cannot reach the parsers of other dialects.
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  return prepare();
}

std::optional<std::string>
SpecState::remember(StringRef question, Diagnostics &diagnostics,
                    function_ref<std::optional<std::string>()> findAnswer) {
  if (!usesCache)
    return findAnswer();
  // Messages hold the file's name.
  cache::DiskEntry entry(Archive::write(getFile().getBufferIdentifier().str(),
                                        getFile().getBuffer().str(),
                                        question.str()));
  std::optional<std::string> answer;
  if (std::optional<std::string> stored = entry.read()) {
    Archive::read(*stored, answer, diagnostics.text);
    return answer;
  }
  answer = findAnswer();
  if (answer)
    entry.write(Archive::write(answer, diagnostics.text));
  return answer;
}

std::unique_ptr<Spec> Spec::parse(std::string_view text, std::string_view name,
                                  Diagnostics &diagnostics, bool useCache) {
  if (text.size() > maxSpecBytes) {
    diagnostics.text +=
        fmt::format("{}: error: the spec is past the limit of 1 MiB\n", name);
    return nullptr;
  }

  auto state = std::make_unique<SpecState>();
  state->usesCache = useCache;
  state->sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(decodeSpec(text), name), SMLoc());
  std::optional<std::string> signature = state->remember(
      "signature", diagnostics, [&]() -> std::optional<std::string> {
        FailureOr<Signature> found = state->findSignature(diagnostics);
        return failed(found) ? std::nullopt
                             : std::optional(Archive::write(*found));
      });
  if (!signature)
    return nullptr;
  Archive::read(*signature, state->signature);
  return std::unique_ptr<Spec>(new Spec(std::move(state)));
}

const Signature &Spec::getSignature() const { return state->signature; }

std::string_view Spec::getText() const { return state->getFile().getBuffer(); }

std::optional<std::string> Spec::derive(Derivative kind,
                                        const std::vector<std::string> &wrt,
                                        const std::vector<std::string> &of,
                                        Diagnostics &diagnostics) const {
  std::scoped_lock lock(state->mutex);
  auto differentiate = [&]() -> std::optional<std::string> {
    if (failed(state->parse(diagnostics)))
      return std::nullopt;
    auto collector =
        collectDiagnostics(state->context, state->sources, diagnostics);
    OwningOpRef<graph::GraphOp> derived =
        graph::getEntry(*state->module).clone();
    if (failed(autodiff::derive(*derived, kind, wrt, of)))
      return std::nullopt;
    recordOrigins(*derived);
    std::string text;
    llvm::raw_string_ostream stream(text);
    derived->print(stream, OpPrintingFlags().assumeVerified());
    return text;
  };
  return state->remember("derivative" + Archive::write(kind, wrt, of),
                         diagnostics, differentiate);
}

bool Spec::withInterpreter(
    const Specialization &specialization, const attn_call &call,
    Diagnostics &diagnostics,
    const std::function<void(reference::Interpreter &)> &use) const {
  std::scoped_lock lock(state->mutex);
  if (failed(state->parse(diagnostics)))
    return false;
  reference::Interpreter interpreter(graph::getEntry(*state->module),
                                     state->signature, specialization, call);
  llvm::Error error = interpreter.attempt(use);
  if (!error)
    return true;
  diagnostics.text += llvm::toString(std::move(error));
  return false;
}

bool Spec::interpret(const Specialization &specialization,
                     const attn_call &call, Diagnostics &diagnostics) const {
  return withInterpreter(specialization, call, diagnostics,
                         &reference::Interpreter::run);
}

} // namespace attn
