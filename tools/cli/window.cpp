#include "tools/cli/window.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "collector/ingest/attachment.hpp"
#include "collector/report/safe_text.hpp"
#include "schema/error.hpp"
#include "tools/cli/live_table.hpp"
#include "tools/cli/output.hpp"

namespace lightgap::cli {
namespace {

using Clock = std::chrono::steady_clock;
using State = Attachment::State;

constexpr std::chrono::milliseconds kTick(100);
// An agent loads CUPTI and plans before it answers, and flushes before it detaches.
constexpr std::chrono::seconds kAnswerTime(30);

// Each process gets the whole duration from its own answer, however slow another is.
struct Member {
  pid_t pid;
  Attachment attachment;
  Clock::time_point deadline = Clock::now() + kAnswerTime;
  bool recorded = false;
  bool leaving = false;

  bool is_awaited() const {
    return attachment.is_open() && ((recorded && !leaving) || Clock::now() < deadline);
  }
};

class Window {
 public:
  Window(const WindowRequest& request, Recording& recording) : request_(request), recording_(recording) {
    const auto on_chunk = [this](std::string_view frame) {
      begin();
      recording_.add_frame(frame);
    };
    for (const Target& target : request.targets) {
      members_.push_back({target.pid, Attachment(target.socket, request.options, false, on_chunk)});
    }
  }

  // False once there is nothing left to wait for.
  bool serve(bool interrupted, int wake) {
    std::vector<Attachment*> awaited;
    auto next_deadline = Clock::now() + kTick;
    for (Member& member : members_) {
      advance(member, interrupted);
      if (!member.is_awaited()) continue;
      awaited.push_back(&member.attachment);
      next_deadline = std::min(next_deadline, member.deadline);
    }
    if (!awaited.empty()) serve_attachments(awaited, time_until(next_deadline), wake);
    return !awaited.empty();
  }

  void account_for_absentees() {
    std::vector<std::string> reasons;
    for (const Member& member : members_) {
      if (member.recorded) continue;
      const std::string cause =
          member.attachment.is_open() ? "it did not answer. Is it stopped?" : member.attachment.cause().text;
      reasons.push_back(fmt::format("process {}: {}", member.pid, reporting::printable(cause)));
    }
    if (!begun_) throw Error(fmt::format("cannot attach to {}", fmt::join(reasons, "\n  nor to ")));
    for (const std::string& reason : reasons)
      recording_.add_note({"not-attached", "Could not attach to " + reason});
  }

 private:
  // Not before an agent accepts, so that a refusal leaves an earlier capture as it was.
  void begin() {
    if (!std::exchange(begun_, true)) recording_.begin();
  }

  void advance(Member& member, bool interrupted) {
    const State state = member.attachment.state();
    if (!member.recorded && (state == State::attached || state == State::detached)) {
      begin();
      member.recorded = true;
      if (!member.leaving)
        member.deadline = request_.duration ? Clock::now() + *request_.duration : Clock::time_point::max();
      tell(fmt::format("attached to process {}.{}", member.pid,
                       request_.duration ? "" : " Ctrl-C ends with the report."));
    }
    if (!member.leaving && (interrupted || (member.recorded && Clock::now() >= member.deadline))) {
      member.leaving = true;
      member.deadline = Clock::now() + kAnswerTime;
      member.attachment.detach();
    }
  }

  const WindowRequest& request_;
  Recording& recording_;
  std::list<Member> members_;
  bool begun_ = false;
};

}  // namespace

void record_window(const WindowRequest& request, Recording& recording, const Presentation& presentation,
                   SignalQueue& signals) {
  Window window(request, recording);
  LiveTable table(presentation);
  for (unsigned interruptions = 0;
       interruptions < 2 && window.serve(interruptions > 0, signals.descriptor());) {
    table.update(recording.builder());
    if (signals.next()) ++interruptions;
  }
  window.account_for_absentees();
}

}  // namespace lightgap::cli
