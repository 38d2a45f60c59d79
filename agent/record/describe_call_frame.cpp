#include "agent/record/describe_call_frame.hpp"

#include <capnp/message.h>

#include <span>

namespace lightgap::agent {
namespace {

class InputWords {
 public:
  explicit InputWords(const PackedInputs& words) : rest_(words) {}

  bool empty() const { return rest_.empty(); }

  void write_next(wire::Input::Builder out) {
    switch (static_cast<InputKind>(take())) {
      case InputKind::other: return out.setOther();
      case InputKind::integer: return out.setInteger(take());
      case InputKind::integers: return out.setIntegers(take(take()));
      case InputKind::tensor: return write_tensor(out.initTensor());
      case InputKind::tensors: {
        auto list = out.initTensors();
        list.setLength(static_cast<std::uint32_t>(take()));
        for (const auto tensor : list.initItems(static_cast<unsigned>(take()))) write_tensor(tensor);
      }
    }
  }

 private:
  kj::ArrayPtr<const std::int64_t> take(std::int64_t count) {
    const auto taken = rest_.first(static_cast<std::size_t>(count));
    rest_ = rest_.subspan(taken.size());
    return {taken.data(), taken.size()};
  }
  std::int64_t take() { return take(1)[0]; }

  void write_tensor(wire::Tensor::Builder out) {
    out.setType(static_cast<std::uint16_t>(take()));
    const std::int64_t rank = take();
    out.setSizes(take(rank));
    out.setStrides(take(rank));
  }

  std::span<const std::int64_t> rest_;
};

unsigned count_inputs(const PackedInputs& inputs) {
  capnp::MallocMessageBuilder scratch;
  unsigned count = 0;
  for (InputWords words(inputs); !words.empty(); ++count) words.write_next(scratch.initRoot<wire::Input>());
  return count;
}

}  // namespace

void write_call_frame(std::uint32_t id, const CallFrames::Frame& frame, wire::CallFrame::Builder out) {
  using Kind = wire::CallFrame::Kind;
  out.setId(id);
  out.setParent(frame.parent);
  out.setCompiledFrom(frame.compiled_from);
  if (frame.python != nullptr) {
    out.setName(frame.python->function);
    out.setFile(frame.python->file);
    out.setLine(frame.python->line);
    return;
  }
  out.setKind(frame.operation->is_backward_node ? Kind::BACKWARD_NODE : Kind::OPERATION);
  out.setName(frame.operation->name);
  out.setContinuesCall(frame.operation->continues_call);
  InputWords words(frame.operation->inputs);
  for (const auto input : out.initInputs(count_inputs(frame.operation->inputs))) words.write_next(input);
}

}  // namespace lightgap::agent
