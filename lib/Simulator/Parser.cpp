// Reads a kernel twice: for its declarations and labels, and then, with every
// name known, for its instructions.
#include "Runtime/Fail.h"
#include "Simulator/Lexer.h"
#include "Simulator/Statement.h"

#include <deque>
#include <unordered_map>
#include <utility>

namespace attn::sim {
namespace {

template <typename T>
using Table = std::unordered_map<std::string_view, T>;

struct PTXVariable {
  std::string_view name;
  int64_t alignment = 0, bytes = 0;
};

/// The module, or a pair of braces.
struct PTXScope {
  PTXScope *parent = nullptr;
  /// Whether a register is wide. "%r" stands for all that %r<8> declares.
  Table<bool> declared;
  /// Those that have been used.
  Table<PTXOperand> registers;
  Table<uint64_t> addresses;
  Table<uint32_t> labels;
  Table<std::vector<std::string_view>> branchTables;
};

/// Makes room for `variable` after `end` bytes, and returns its address.
int64_t place(const PTXVariable &variable, int64_t &end) {
  int64_t address =
      (end + variable.alignment - 1) / variable.alignment * variable.alignment;
  end = address + variable.bytes;
  return address;
}

class Parser {
public:
  explicit Parser(std::string_view text) : lexer(text) {}
  PTXProgram parseProgram();

private:
  Type parseType();
  PTXVariable parseVariable();
  void parseKernel();
  void parseSignature(PTXScope &scope);
  void scanBody(PTXScope &scope);
  void parseRegisters(PTXScope &scope);
  Instruction parseInstruction(PTXScope &scope);
  void parseGroup(Statement &statement, PTXScope &scope);
  void parseOperand(Statement &statement, PTXScope &scope);
  bool resolveLabel(std::string_view name, const PTXScope &scope,
                    std::vector<uint32_t> &targets);
  PTXOperand resolve(std::string_view name, PTXScope &scope);
  PTXOperand addRegister(bool wide);
  PTXOperand getConstant(uint64_t value);

  Lexer lexer;
  PTXProgram program;
  PTXScope module;

  PTXKernel *kernel = nullptr;
  std::deque<PTXScope> scopes;
  /// The first token of each of the kernel's instructions.
  std::vector<std::pair<size_t, PTXScope *>> statements;
};

PTXProgram Parser::parseProgram() {
  while (!lexer.peek().empty()) {
    std::string_view word = lexer.peek();
    if (word == ".target")
      program.target = lexer.peek(1);
    if (word == ".version")
      for (char digit : lexer.peek(1))
        if (digit != '.')
          program.version = 10 * program.version + (digit - '0');
    if (word == ".target" || word == ".version" || word == ".address_size") {
      lexer.skipLine();
    } else if (word == ".visible" || word == ".extern") {
      lexer.next();
    } else if (lexer.accept(".entry")) {
      parseKernel();
    } else if (lexer.accept(".shared")) {
      PTXVariable variable = parseVariable();
      if (variable.bytes || variable.alignment > SharedMemory::start)
        lexer.reject(
            "shared memory must be dynamic, and aligned to at most 1024");
      module.addresses[variable.name] = SharedMemory::start;
      lexer.expect(";");
    } else {
      lexer.reject(
          fmt::format("`{}` is not supported", lexer.quote(lexer.position)));
    }
  }
  return std::move(program);
}

Type Parser::parseType() {
  std::optional<Type> type = Type::parse(lexer.next().substr(1));
  if (!type)
    lexer.reject("expected a type");
  return *type;
}

PTXVariable Parser::parseVariable() {
  PTXVariable variable;
  if (lexer.accept(".align"))
    variable.alignment = lexer.nextNumber();
  variable.bytes = parseType().getBytes();
  variable.alignment =
      std::max<int64_t>({variable.alignment, variable.bytes, 1});
  // What a pointer points at.
  while (lexer.peek().starts_with('.') || lexer.atNumber())
    lexer.next();
  variable.name = lexer.next();
  while (lexer.accept("[")) {
    variable.bytes *= lexer.atNumber() ? lexer.nextNumber() : 0;
    lexer.expect("]");
  }
  return variable;
}

void Parser::parseKernel() {
  kernel = &program.kernels.emplace_back();
  kernel->name = lexer.next();
  scopes.clear();
  statements.clear();
  PTXScope &scope = scopes.emplace_back();
  scope.parent = &module;
  parseSignature(scope);

  scanBody(scope);
  size_t end = lexer.position;
  for (auto [position, inner] : statements) {
    lexer.position = position;
    kernel->code.push_back(parseInstruction(*inner));
  }
  kernel->code.push_back(Statement("ret").decode());
  lexer.position = end;
}

void Parser::parseSignature(PTXScope &scope) {
  lexer.expect("(");
  while (lexer.accept(".param")) {
    PTXVariable variable = parseVariable();
    int64_t offset = place(variable, kernel->parameterBytes);
    scope.addresses[variable.name] = offset;
    kernel->parameters.push_back({offset, variable.bytes});
    lexer.accept(",");
  }
  lexer.expect(")");
  while (!lexer.accept("{")) {
    int64_t &limit = kernel->directives[std::string(lexer.next())] = 1;
    for (; lexer.atNumber(); lexer.accept(","))
      limit *= lexer.nextNumber();
  }
}

void Parser::scanBody(PTXScope &outermost) {
  for (PTXScope *scope = &outermost; scope != &module;) {
    if (lexer.accept("{")) {
      PTXScope *parent = std::exchange(scope, &scopes.emplace_back());
      scope->parent = parent;
    } else if (lexer.accept("}")) {
      scope = scope->parent;
    } else if (lexer.accept(".reg")) {
      parseRegisters(*scope);
    } else if (lexer.accept(".local")) {
      PTXVariable variable = parseVariable();
      scope->addresses[variable.name] = place(variable, kernel->localBytes);
    } else if (lexer.peek(1) == ":") {
      std::string_view label = lexer.next();
      lexer.next();
      if (lexer.accept(".branchtargets"))
        do
          scope->branchTables[label].push_back(lexer.next());
        while (lexer.accept(","));
      else
        scope->labels[label] = statements.size();
    } else {
      if (lexer.peek() != ";" && lexer.peek() != ".pragma")
        statements.emplace_back(lexer.position, scope);
      lexer.skipPast(";");
    }
  }
}

void Parser::parseRegisters(PTXScope &scope) {
  bool wide = parseType().bits == 64;
  do {
    scope.declared[lexer.next()] = wide;
    if (lexer.accept("<"))
      lexer.skipPast(">");
  } while (lexer.accept(","));
}

Instruction Parser::parseInstruction(PTXScope &scope) {
  size_t begin = lexer.position;
  int line = lexer.getLine();
  std::optional<PTXOperand> guard;
  if (lexer.accept("@")) {
    bool negated = lexer.accept("!");
    guard = resolve(lexer.next(), scope);
    guard->negated = negated;
  }
  Statement statement(lexer.next());
  statement.everyLane = getConstant(allLanes);
  Instruction &instruction = statement.instruction;
  instruction.guard = guard;
  instruction.line = line;
  instruction.text = lexer.quote(begin);

  bool hasResults = lexer.peek() != "[";
  for (; lexer.peek() != ";"; lexer.accept(",")) {
    size_t before = statement.size();
    parseGroup(statement, scope);
    statement.groups.push_back(statement.size() - before);
  }
  if (hasResults && !statement.groups.empty())
    instruction.results = statement.groups[0];
  return statement.decode();
}

void Parser::parseGroup(Statement &statement, PTXScope &scope) {
  if (lexer.peek() == "{" || lexer.peek() == "[") {
    std::string_view close = lexer.next() == "{" ? "}" : "]";
    do
      parseGroup(statement, scope);
    while (lexer.accept(","));
    lexer.expect(close);
    return;
  }
  do
    parseOperand(statement, scope);
  while (lexer.accept("|"));
}

void Parser::parseOperand(Statement &statement, PTXScope &scope) {
  PTXOperand operand;
  if (lexer.atNumber()) {
    operand = getConstant(statement.immediates[statement.size()] =
                              lexer.nextNumber());
  } else {
    bool negated = lexer.accept("!");
    std::string_view name = lexer.next();
    if (statement.opcode.starts_with("br") &&
        resolveLabel(name, scope, statement.targets))
      return;
    operand = resolve(name, scope);
    operand.negated = negated;
  }
  while (lexer.accept("+") || lexer.peek() == "-")
    operand.offset += lexer.nextNumber();
  statement.instruction.operands.push_back(operand);
}

bool Parser::resolveLabel(std::string_view name, const PTXScope &innermost,
                          std::vector<uint32_t> &targets) {
  for (const PTXScope *scope = &innermost; scope; scope = scope->parent) {
    if (scope->labels.contains(name)) {
      targets.push_back(scope->labels.at(name));
      return true;
    }
    if (scope->branchTables.contains(name)) {
      for (std::string_view label : scope->branchTables.at(name))
        if (label == name || !resolveLabel(label, *scope, targets))
          return false;
      return true;
    }
  }
  return false;
}

PTXOperand Parser::resolve(std::string_view name, PTXScope &innermost) {
  std::string_view family =
      name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (PTXScope *scope = &innermost; scope; scope = scope->parent) {
    if (auto used = scope->registers.find(name); used != scope->registers.end())
      return used->second;
    for (std::string_view declared : {name, family})
      if (scope->declared.contains(declared))
        return scope->registers[name] = addRegister(scope->declared[declared]);
    if (scope->addresses.contains(name))
      return getConstant(scope->addresses[name]);
  }

  if (auto special = std::ranges::find(specials, name);
      special != specials.end())
    return {.row = uint32_t(special - specials.begin())};
  // A launch is along x only.
  static const Table<uint64_t> constants = {
      {"%tid.y", 0},  {"%tid.z", 0},  {"%ctaid.y", 0},  {"%ctaid.z", 0},
      {"%ntid.y", 1}, {"%ntid.z", 1}, {"%nctaid.y", 1}, {"%nctaid.z", 1}};
  if (constants.contains(name))
    return getConstant(constants.at(name));
  if (name == "_")
    return addRegister(true);
  lexer.reject(fmt::format("'{}' is not declared", name));
}

PTXOperand Parser::addRegister(bool wide) {
  return {.row = std::exchange(kernel->rows, kernel->rows + 1 + wide),
          .wide = wide};
}

PTXOperand Parser::getConstant(uint64_t value) {
  auto [entry, added] = kernel->constants.emplace(value, 0);
  if (added)
    entry->second = addRegister(true).row;
  return {.row = entry->second, .wide = true};
}

} // namespace

PTXProgram parse(std::string_view ptx) { return Parser(ptx).parseProgram(); }

} // namespace attn::sim
