#include <nvtx3/nvToolsExt.h>

#include <clocale>
#include <cstdlib>

#include "tests/programs/player/stage.hpp"

namespace player {
namespace {

nvtxDomainHandle_t domain_named(const std::string& name) {
  if (name.empty()) return nullptr;
  return named<nvtxDomainHandle_t>().find_or(name, [&] { return nvtxDomainCreateA(name.c_str()); });
}

std::wstring widened(const std::string& utf8) {
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t outer = uselocale(kUtf8);
  std::wstring wide(utf8.size(), L'\0');
  wide.resize(std::mbstowcs(wide.data(), utf8.c_str(), wide.size()));
  uselocale(outer);
  return wide;
}

class Message {
 public:
  explicit Message(Statement& statement)
      : text_(statement.word(1)),
        domain_(statement.option("domain")),
        form_(statement.choice("as", {"ascii", "wide", "registered"})) {}

  const std::string& text() const { return text_; }
  nvtxDomainHandle_t domain() const { return domain_named(domain_); }
  bool in_default_domain() const { return domain_.empty(); }

  // Calls the plainest of NVTX's three forms of a function that can carry this message.
  template <typename Ascii, typename Wide, typename Full>
  auto send(const Actor& actor, Ascii ascii, Wide wide, Full full) const {
    const std::string text = actor.expand(text_);
    if (in_default_domain() && form_ == "ascii") return ascii(text.c_str());
    if (in_default_domain() && form_ == "wide") return wide(widened(text).c_str());
    const std::wstring wide_text = form_ == "wide" ? widened(text) : L"";
    nvtxEventAttributes_t attributes{NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    if (form_ == "ascii") {
      attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
      attributes.message.ascii = text.c_str();
    } else if (form_ == "wide") {
      attributes.messageType = NVTX_MESSAGE_TYPE_UNICODE;
      attributes.message.unicode = wide_text.c_str();
    } else {
      attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
      attributes.message.registered = named<nvtxStringHandle_t>().find_or(
          domain_ + '@' + text, [&] { return nvtxDomainRegisterStringA(domain(), text.c_str()); });
    }
    return full(domain(), &attributes);
  }

  void push(const Actor& actor) const { send(actor, nvtxRangePushA, nvtxRangePushW, nvtxDomainRangePushEx); }

 private:
  std::string text_;
  std::string domain_;
  std::string form_;
};

void pop_in(nvtxDomainHandle_t domain) { domain == nullptr ? nvtxRangePop() : nvtxDomainRangePop(domain); }

Step push(Statement& statement) {
  return [message = Message(statement)](Actor& actor) { message.push(actor); };
}

Step pop(Statement& statement) {
  return [domain = statement.option("domain")](Actor&) { pop_in(domain_named(domain)); };
}

Step range(Statement& statement) {
  return [message = Message(statement), body = statement.block()](Actor& actor) {
    message.push(actor);
    body(actor);
    pop_in(message.domain());
  };
}

Step mark(Statement& statement) {
  return [message = Message(statement)](Actor& actor) {
    message.send(actor, nvtxMarkA, nvtxMarkW, nvtxDomainMarkEx);
  };
}

Step start(Statement& statement) {
  return [message = Message(statement)](Actor& actor) {
    const nvtxRangeId_t id = message.send(actor, nvtxRangeStartA, nvtxRangeStartW, nvtxDomainRangeStartEx);
    named<nvtxRangeId_t>().set(actor.expand(message.text()), id);
  };
}

Step end(Statement& statement) {
  return [message = Message(statement)](Actor& actor) {
    const nvtxRangeId_t id = named<nvtxRangeId_t>().take(actor.expand(message.text()));
    message.in_default_domain() ? nvtxRangeEnd(id) : nvtxDomainRangeEnd(message.domain(), id);
  };
}

}  // namespace

Commands nvtx_commands() {
  return {{"push", push}, {"pop", pop}, {"range", range}, {"mark", mark}, {"start", start}, {"end", end}};
}

}  // namespace player
