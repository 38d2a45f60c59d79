#include "agent/session/stage.hpp"

#include <fmt/core.h>

#include "agent/cupti/locate.hpp"
#include "agent/cupti/subscriber.hpp"
#include "agent/hooks/hooks.hpp"
#include "agent/support/guest.hpp"

namespace lightgap::agent {
namespace {

constexpr std::uint64_t kFlushPeriodNs = 200 * kMillisecond;
constexpr std::uint64_t kPausingWaitNs = 2000 * kMillisecond;
constexpr std::uint64_t kLeavingWaitNs = 200 * kMillisecond;

class CuptiMissing : public Error {
 public:
  using Error::Error;
};

void require_cupti(const Options& options) {
  try {
    load_cupti(options.cupti);
  } catch (const Error& error) {
    throw CuptiMissing(error.what());
  }
}

}  // namespace

std::string_view id_of_failure(const std::exception& error) {
  if (dynamic_cast<const SubscriberSlotTaken*>(&error) != nullptr) return "subscriber-taken";
  return dynamic_cast<const CuptiMissing*>(&error) != nullptr ? "cupti-missing" : "cupti-failed";
}

void Stage::remember_graphs(const Options& options) {
  require_cupti(options);
  hooks::use_process_scope_for_graphs(graphs_in_process_scope_ = options.nvtx_process_scope);
  hooks::set_level(hooks::Level::graphs);
  remembers_graphs_ = true;
}

Session* Stage::active_session() {
  return inner ? inner->session.get() : outer ? outer->session.get() : nullptr;
}

void Stage::activate() {
  Session* session = active_session();
  activity::deliver_to(session != nullptr ? &session->consumer() : nullptr);
  hooks::use_process_scope_for_graphs(session != nullptr ? session->options().nvtx_process_scope
                                                         : graphs_in_process_scope_);
  attention::set(attention::kSettling, false);
  if (session != nullptr) session->begin();
  hooks::route_to(session);
  attention::set(attention::kEnding, false);
}

void Stage::open(ThreadState& thread, std::optional<Window>& slot, Window window, const Options& options,
                 Session::Start start) {
  require_cupti(options);
  try {
    hooks::set_level(hooks::Level::all);
    is_hooked_ = true;
    window.session = std::make_unique<Session>(options, window.recording, start, hooks::host(), on_news_);
  } catch (...) {
    let_go(thread);
    throw;
  }
  if (Session* paused = active_session()) {
    paused->drain(thread, steady_ns() + kPausingWaitNs, false);
    hooks::route_to(nullptr);
    poll_until(steady_ns() + kPausingWaitNs,
               [&] { return !hooks::is_in_use(*paused) && paused->release_counters(thread); });
  }
  // With CUDA still starting there is no device to plan for, so the first launch plans.
  if (start != Session::Start::with_cuda) window.session->plan_ahead(thread);
  try {
    if (!is_tracing_) activity::start(hooks::work_call_ids());
    is_tracing_ = true;
  } catch (const Error& error) {
    window.recording->journal.note(
        "tracing-failed",
        fmt::format("Launches are counted but not timed: {}. Run 'lightgap doctor'.", error.what()));
  }
  slot = std::move(window);
  activate();
  on_news_();
}

std::shared_ptr<Outbox> Stage::close(ThreadState& thread, std::optional<Window>& slot,
                                     std::uint64_t deadline_ns) {
  Session* session = slot->session.get();
  const bool was_active = session != nullptr && session == active_session();
  if (was_active) session->drain(thread, deadline_ns, true);
  Window window = std::move(*slot);
  slot.reset();
  if (was_active) {
    activate();
    poll_until(steady_ns() + kLeavingWaitNs, [&] { return !hooks::is_in_use(*session); });
  }
  if (session != nullptr) {
    finalizes_ = session->options().finalize && !remembers_graphs_ && active_session() == nullptr;
    if (session->options().finalize && !finalizes_) {
      window.recording->journal.note(
          "not-finalized",
          "CUPTI was not shut down, because --remember-graphs or another recording still needs it.");
    }
  }
  // First, so that a failure to send cannot destroy a session that is still in use.
  if (session != nullptr) lingering_.push_back(std::move(window.session));
  window.send_frames(true);
  let_go(thread);
  return window.outbox;
}

void Stage::let_go(ThreadState& thread) {
  std::erase_if(lingering_, [&](const std::unique_ptr<Session>& session) {
    return !hooks::is_in_use(*session) && session->release_counters(thread);
  });
  if (!is_hooked_ || active_session() != nullptr || !lingering_.empty()) return;
  if (std::exchange(is_tracing_, false)) activity::stop();
  is_hooked_ = false;
  if (std::exchange(finalizes_, false)) {
    ChipPlans::close_chips();
    hooks::finalize(thread);
  }
  hooks::set_level(remembers_graphs_ ? hooks::Level::graphs : hooks::Level::none);
}

void Stage::drain(ThreadState& thread, std::uint64_t deadline_ns) {
  if (Session* session = active_session()) {
    session->stop_measuring(thread);
    session->drain(thread, deadline_ns, false);
  }
  for (auto* slot : {&inner, &outer}) {
    if (*slot) (*slot)->send_frames(false);
  }
}

void Stage::abandon() {
  hooks::route_to(nullptr);
  activity::deliver_to(nullptr);
  is_hooked_ = false;
  for (auto* slot : {&inner, &outer}) {
    if (!*slot) continue;
    (*slot)->send_frames(true);
    // Leaked, since other threads may still be launching.
    static_cast<void>((*slot)->session.release());
    slot->reset();
  }
}

bool Stage::tend(ThreadState& thread) {
  let_go(thread);
  const bool flushing = steady_ns() - flushed_ns_ >= kFlushPeriodNs;
  if (flushing) flushed_ns_ = steady_ns();
  Session* session = active_session();
  if (session != nullptr) session->tend(thread, flushing);
  for (auto* slot : {&inner, &outer}) {
    if (*slot && (flushing || (*slot)->recording->journal.is_pressing())) (*slot)->send_frames(false);
  }
  return session != nullptr || !lingering_.empty();
}

}  // namespace lightgap::agent
