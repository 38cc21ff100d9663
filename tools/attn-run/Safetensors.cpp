// The format: the header's length in 8 little-endian bytes, a header of JSON
// that gives each tensor's dtype, shape and data_offsets, and then the data.

#include "Safetensors.h"

#include "Elements.h"
#include "Runtime/Fail.h"
#include "Runtime/Tensor/Layout.h"

#include <llvm/Support/Endian.h>
#include <llvm/Support/EndianStream.h>
#include <llvm/Support/FileSystem.h>

namespace attn::run {
namespace {

namespace json = llvm::json;

constexpr int64_t lengthBytes = 8;
constexpr uint64_t maxHeaderBytes = 100'000'000;
constexpr int maxNesting = 32;

/// The format's names are attn's in capitals.
std::string getFormatName(DType type) {
  return llvm::StringRef(toString(type)).upper();
}

std::optional<DType> parseType(llvm::StringRef name) {
  for (DType type : {DType::F32, DType::BF16, DType::F16, DType::F64,
                     DType::Bool, DType::I8, DType::U8, DType::I32, DType::I64})
    if (name == getFormatName(type))
      return type;
  return std::nullopt;
}

/// A type of integer that attn lacks, which is read as i64.
struct OtherInteger {
  llvm::StringLiteral name;
  int64_t bytes;
  bool isSigned;
};
constexpr OtherInteger otherIntegers[] = {
    {"I16", 2, true}, {"U16", 2, false}, {"U32", 4, false}, {"U64", 8, false}};

/// Spreads out the integers that are packed at the start of an i64 tensor.
void widen(const Tensor &tensor, const OtherInteger &type) {
  for (int64_t i = tensor.elementCount(); i-- > 0;) {
    uint64_t bits = 0;
    std::memcpy(&bits, &getBytes(tensor)[i * type.bytes], type.bytes);
    tensor.data<int64_t>()[i] = type.isSigned
                                    ? llvm::SignExtend64(bits, 8 * type.bytes)
                                    : static_cast<int64_t>(bits);
  }
}

/// LLVM's parser recurses without limit.
bool nestsTooDeeply(llvm::StringRef text) {
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size() && depth <= maxNesting; ++i) {
    char c = text[i];
    if (c == '"')
      inString = !inString;
    else if (inString)
      i += c == '\\';
    else
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  return depth > maxNesting;
}

} // namespace

TensorFile::TensorFile(std::string filePath) : path(std::move(filePath)) {
  llvm::sys::fs::file_status status;
  if (std::error_code error = llvm::sys::fs::status(path, status))
    fail("cannot read {}: {}", path, error.message());
  if (!llvm::sys::fs::is_regular_file(status))
    fail("cannot read {}: it is not a regular file", path);
  file.open(path, std::ios::binary);
  if (!file)
    fail("cannot read {}: {}", path, llvm::errnoAsErrorCode().message());

  auto size = static_cast<int64_t>(status.getSize());
  if (size < lengthBytes)
    fail("{} is truncated: it has only {} bytes", path, size);
  char lengthField[lengthBytes];
  readBytes(0, lengthField);
  uint64_t length = llvm::support::endian::read64le(lengthField);
  if (length > maxHeaderBytes)
    fail("{} is not a safetensors file: its header claims {} bytes, and the "
         "limit is {}",
         path, length, maxHeaderBytes);
  dataStart = lengthBytes + static_cast<int64_t>(length);
  if (dataStart > size)
    fail("{} is truncated: its header ends at byte {} of {}", path, dataStart,
         size);

  std::string header(length, '\0');
  readBytes(lengthBytes, header);
  parseHeader(header);
  checkOffsets(size - dataStart);
}

void TensorFile::readBytes(int64_t offset, std::span<char> bytes) {
  if (!file.seekg(offset).read(bytes.data(), std::ssize(bytes)))
    fail("cannot read {} bytes at offset {} of {}", bytes.size(), offset, path);
}

void TensorFile::parseHeader(llvm::StringRef text) {
  if (nestsTooDeeply(text))
    fail("{}: the header nests deeper than the limit of {}", path, maxNesting);
  llvm::Expected<json::Value> header = json::parse(text);
  if (!header)
    fail("{}: the header is not JSON: {}", path,
         llvm::toString(header.takeError()));
  if (!header->getAsObject())
    fail("{}: the header is not a JSON object", path);

  for (const auto &[key, value] : *header->getAsObject()) {
    std::string name = key.str();
    if (name == "__metadata__")
      continue;
    TensorEntry &entry = entries[name];
    // For int64_t LLVM would convert floats too, even those out of range.
    std::vector<uint64_t> shape, offsets;
    json::Path::Root root(name);
    json::ObjectMapper fields(value, root);
    if (!fields || !fields.map("dtype", entry.type) ||
        !fields.map("shape", shape) || !fields.map("data_offsets", offsets))
      fail("{}: {}", path, llvm::toString(root.getError()));
    if (offsets.size() != 2 || offsets[0] > offsets[1] ||
        offsets[1] > INT64_MAX)
      fail("{}: {} has the invalid data_offsets {}", path, name, offsets);
    entry.shape.assign(shape.begin(), shape.end());
    entry.begin = static_cast<int64_t>(offsets[0]);
    entry.end = static_cast<int64_t>(offsets[1]);
  }
}

void TensorFile::checkOffsets(int64_t available) const {
  std::vector<std::tuple<int64_t, int64_t, std::string_view>> spans;
  for (const auto &[name, entry] : entries) {
    if (entry.end > available)
      fail("{} is truncated: {} ends at byte {} of the data, which has {}",
           path, name, entry.end, available);
    if (entry.begin < entry.end)
      spans.emplace_back(entry.begin, entry.end, name);
  }
  llvm::sort(spans);
  for (size_t i = 1; i < spans.size(); ++i)
    if (std::get<0>(spans[i]) < std::get<1>(spans[i - 1]))
      fail("{}: the data of {} and {} overlap", path, std::get<2>(spans[i - 1]),
           std::get<2>(spans[i]));
}

std::vector<std::string> TensorFile::getNames() const {
  auto names = llvm::make_first_range(entries);
  return {names.begin(), names.end()};
}

Tensor TensorFile::read(const std::string &name) {
  const TensorEntry &entry = entries.at(name);
  const OtherInteger *other = std::ranges::find(
      otherIntegers, llvm::StringRef(entry.type), &OtherInteger::name);
  bool isOther = other != std::end(otherIntegers);
  std::optional<DType> type = isOther ? DType::I64 : parseType(entry.type);
  if (!type)
    fail("{}: {} has the unsupported type {}", path, name, entry.type);
  int64_t needed = 0;
  try {
    needed = rowMajorBytes(*type, entry.shape);
  } catch (const Error &error) {
    fail("{}: {}: {}", path, name, error.what());
  }
  if (isOther)
    needed = needed / bytesPerElement(*type) * other->bytes;
  if (needed != entry.end - entry.begin)
    fail("{}: {} has {} bytes, but {} {} needs {}", path, name,
         entry.end - entry.begin, entry.type, entry.shape, needed);
  Tensor tensor = Tensor::empty(*type, entry.shape);
  readBytes(dataStart + entry.begin, getBytes(tensor).first(needed));
  if (isOther)
    widen(tensor, *other);
  return tensor;
}

void writeTensors(const Results &results, llvm::raw_ostream &out) {
  // With the widest types first, every tensor is aligned.
  std::vector<Results::Entry> sorted(results.begin(), results.end());
  std::ranges::sort(sorted, std::greater(), [](const auto &entry) {
    return bytesPerElement(entry.tensor.type());
  });

  json::Object entries;
  size_t offset = 0;
  for (const auto &[name, tensor] : sorted) {
    size_t begin = std::exchange(offset, offset + getBytes(tensor).size());
    entries[name] = json::Object{{"dtype", getFormatName(tensor.type())},
                                 {"shape", json::Array(tensor.shape())},
                                 {"data_offsets", json::Array{begin, offset}}};
  }
  std::string header = llvm::formatv("{0}", json::Value(std::move(entries)));
  header.resize(llvm::alignTo(header.size(), 8), ' ');

  llvm::support::endian::write<uint64_t>(out, header.size(),
                                         llvm::endianness::little);
  out << header;
  for (const auto &[name, tensor] : sorted)
    out.write(getBytes(tensor).data(), getBytes(tensor).size());
}

} // namespace attn::run
