// Attention as the graph that oneDNN fuses, for onednn.py to call.

#include <oneapi/dnnl/dnnl_graph.hpp>

#include <cmath>
#include <map>
#include <stdexcept>

namespace {

using namespace dnnl::graph;
using Type = logical_tensor::data_type;
using Shape = logical_tensor::dims;

/// Mirrored in onednn.py. The tensors are dense, and [B,H,T,D].
struct Problem {
  int64_t type, batch, heads, queries, keys, size;
  int64_t biasType, biasBatch, biasHeads;
  void *q, *k, *v, *bias, *out;
};

class Attention {
public:
  explicit Attention(const Problem &p)
      : scale(1 / std::sqrt(static_cast<float>(p.size))) {
    auto type = static_cast<Type>(p.type);
    Shape rows{p.batch, p.heads, p.queries, p.size};
    Shape cache{p.batch, p.heads, p.keys, p.size};
    Shape pairs{p.batch, p.heads, p.queries, p.keys};

    logical_tensor scores = declare(Type::f32, pairs);
    builder.add_op(op(nextId++, op::kind::MatMul,
                      {bind(type, rows, p.q), bind(type, cache, p.k)}, {scores})
                       .set_attr(op::attr::transpose_b, true));
    auto apply = [&](op::kind kind, const logical_tensor &operand) {
      logical_tensor changed = declare(Type::f32, pairs);
      builder.add_op(op(nextId++, kind, {scores, operand}, {changed}));
      scores = changed;
    };
    apply(op::kind::Multiply, bind(Type::f32, {1}, &scale));
    if (p.bias)
      apply(op::kind::Add,
            bind(static_cast<Type>(p.biasType),
                 {p.biasBatch, p.biasHeads, p.queries, p.keys}, p.bias));
    logical_tensor weights = declare(type, pairs);
    builder.add_op(op(nextId++, op::kind::SoftMax, {scores}, {weights})
                       .set_attr<int64_t>(op::attr::axis, -1));
    logical_tensor out = declare(type, rows);
    builder.add_op(op(nextId++, op::kind::MatMul,
                      {weights, bind(type, cache, p.v)}, {out}));
    compile(out, p.out);
  }

  void run() {
    compiled.execute(stream, inputs, results);
    stream.wait();
  }

private:
  logical_tensor declare(Type type, const Shape &shape) {
    return {nextId++, type, shape, logical_tensor::layout_type::strided};
  }

  logical_tensor bind(Type type, const Shape &shape, void *data) {
    addresses[nextId] = data;
    return declare(type, shape);
  }

  void compile(const logical_tensor &out, void *data) {
    builder.finalize();
    std::vector<partition> parts = builder.get_partitions();
    if (parts.size() != 1 || !parts[0].is_supported())
      throw std::runtime_error("oneDNN does not fuse this graph");
    std::vector<logical_tensor> ports = parts[0].get_input_ports();
    compiled = parts[0].compile(ports, {out}, engine);
    for (const logical_tensor &port : ports)
      inputs.emplace_back(port, engine, addresses.at(port.get_id()));
    results.emplace_back(out, engine, data);
  }

  float scale;
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  graph builder{dnnl::engine::kind::cpu};
  size_t nextId = 0;
  std::map<size_t, void *> addresses;
  compiled_partition compiled;
  std::vector<tensor> inputs, results;
};

} // namespace

/// Returns null on failure, and then sets `error`.
extern "C" void *createAttention(const void *problem, const char **error) try {
  return new Attention(*static_cast<const Problem *>(problem));
} catch (const std::exception &failure) {
  static std::string message;
  message = failure.what();
  *error = message.c_str();
  return nullptr;
}

extern "C" void runAttention(void *attention) {
  static_cast<Attention *>(attention)->run();
}

extern "C" void destroyAttention(void *attention) {
  delete static_cast<Attention *>(attention);
}
