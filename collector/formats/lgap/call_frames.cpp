#include "collector/formats/lgap/call_frames.hpp"

#include "collector/model/element_types.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace lightgap {
namespace {

class InputReader {
 public:
  explicit InputReader(CallFrame& frame) : frame_(frame) {}

  void add(wire::Input::Reader in) {
    charge(1);
    const std::size_t position = frame_.shapes.size();
    frame_.shapes.emplace_back();
    frame_.types.emplace_back();
    if (in.isInteger()) frame_.integers[position] = {in.getInteger()};
    if (in.isIntegers()) frame_.integers[position] = numbers(in.getIntegers());
    if (in.isTensor()) {
      frame_.shapes.back() = numbers(in.getTensor().getSizes());
      frame_.strides[position] = numbers(in.getTensor().getStrides());
      frame_.types.back() = type_of(in.getTensor());
    }
    if (!in.isTensors()) return;
    for (const auto tensor : in.getTensors().getItems()) {
      charge(1);
      frame_.lists[position].push_back(numbers(tensor.getSizes()));
      if (frame_.types.back().empty()) frame_.types.back() = type_of(tensor);
    }
  }

 private:
  static std::string type_of(wire::Tensor::Reader tensor) {
    const ElementType* type = element_type(tensor.getType());
    return type != nullptr ? std::string(type->name) : "unknown";
  }

  void charge(std::size_t words) {
    words_ += words;
    if (words_ > limits::kInputWords) throw Error("a frame is damaged (an operator has too many inputs)");
  }

  std::vector<std::int64_t> numbers(capnp::List<std::int64_t>::Reader in) {
    charge(in.size());
    std::vector<std::int64_t> values;
    for (const std::int64_t value : in) values.push_back(value);
    return values;
  }

  CallFrame& frame_;
  std::size_t words_ = 0;
};

}  // namespace

CallFrame read_call_frame(wire::CallFrame::Reader in) {
  using Kind = wire::CallFrame::Kind;
  if (in.getName().size() > limits::kFunctionNameBytes || in.getFile().size() > limits::kPathBytes)
    throw Error("a frame is damaged (a caller's name is too long)");
  CallFrame frame{
      .parent = in.getParent(),
      .kind = in.getKind() == Kind::PYTHON ? CallFrame::Kind::python : CallFrame::Kind::torch_operator,
      .name = std::string(view(in.getName())),
      .file = std::string(view(in.getFile())),
      .line = in.getLine(),
      .backward = in.getKind() == Kind::BACKWARD_NODE,
      .continues_call = in.getContinuesCall(),
      .compiled_from = in.getCompiledFrom()};
  InputReader inputs(frame);
  for (const auto input : in.getInputs()) inputs.add(input);
  return frame;
}

}  // namespace lightgap
