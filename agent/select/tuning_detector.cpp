#include "agent/select/tuning_detector.hpp"

#include <algorithm>

namespace lightgap::agent {
namespace {

constexpr std::uint32_t kLongFlush = 50;  // Inductor's is 100 fills.
constexpr std::size_t kMostEarlyFills = 4;
constexpr std::size_t kMostTried = 4096;

template <typename List>
bool contains(const List& list, const Kernel* kernel) {
  return std::find(list.begin(), list.end(), kernel) != list.end();
}

// Each of a tuner's configurations is compiled into a module of its own, under one name.
bool have_rival_builds(const Burst& earlier, const Burst& later) {
  for (const Kernel* one : earlier.candidates) {
    for (const Kernel* other : later.candidates) {
      if (one->symbol == other->symbol && one->handle != other->handle) return true;
    }
  }
  return false;
}

bool are_rivals(const Burst& earlier, const Burst& later) {
  if (earlier.is_users || later.is_users) return false;
  if (earlier.style == Burst::Style::cudnn || later.style == Burst::Style::cudnn) {
    return earlier.style == later.style && (earlier.is_tuning || earlier.candidates != later.candidates);
  }
  // Inductor also sets a library's kernel against its own.
  if (earlier.has_long_flush && later.has_long_flush && earlier.candidates != later.candidates) return true;
  return have_rival_builds(earlier, later);
}

}  // namespace

std::string_view Burst::tuner() const {
  constexpr std::string_view kNames[] = {"triton", "inductor", "cudnn"};
  return kNames[static_cast<int>(style)];
}

void TuningDetector::on_memset() { ++fills_since_sync_; }

void TuningDetector::on_event() {
  if (fills_since_sync_ == 0) event_came_first_ = true;
  event_since_sync_ = true;
}

void TuningDetector::on_synchronise() {
  const bool was_timed = event_since_sync_;
  if (state_ == State::first_round && burst_.style != Burst::Style::cudnn) {
    state_ = State::second_round;
  } else if (state_ == State::first_round || (state_ == State::second_round && was_timed)) {
    close_burst();
  } else if (state_ != State::second_round && launches_ != warm_up_to_) {
    warm_up_from_ = warm_up_to_;
    warm_up_to_ = launches_;
    warm_up_was_timed_ = was_timed;
    state_ = State::after_sync;
  }
  event_since_sync_ = event_came_first_ = false;
  fills_since_sync_ = 0;
  early_fills_.clear();
}

const Site* TuningDetector::warm_up_of(const Kernel& kernel) const {
  const std::uint64_t oldest =
      std::max(warm_up_from_, launches_ - std::min<std::uint64_t>(launches_, kRemembered));
  for (std::uint64_t launch = warm_up_to_; launch > oldest; --launch) {
    const Site* site = recent_[(launch - 1) % kRemembered];
    if (site->kernel == &kernel) return site;
  }
  return nullptr;
}

TuningDetector::Step TuningDetector::on_unusual_launch(const Site& site, Listener& listener) {
  return state_ == State::after_sync ? after_sync(site, listener) : within_burst(site, listener);
}

TuningDetector::Step TuningDetector::ordinary(const Site& site) {
  // A new build of the kernel that is being tuned is the next candidate.
  const bool just_after_tuning = follows_previous() && previous_.is_tuning;
  const bool candidate = just_after_tuning && site.kernel->launches == 0 && !contains(tried_, site.kernel) &&
                         site.kernel->symbol == previous_.candidates.front()->symbol;
  state_ = State::ordinary;
  remember(site);
  return {.candidate = candidate};
}

TuningDetector::Step TuningDetector::after_sync(const Site& site, Listener& listener) {
  if (site.kernel->symbol->fills && early_fills_.size() < kMostEarlyFills) {
    ++fills_since_sync_;
    early_fills_.push_back(&site);
    remember(site);
    return {.timed = event_since_sync_};
  }
  const Site* warm_up = event_since_sync_ && !site.kernel->symbol->fills ? warm_up_of(*site.kernel) : nullptr;
  if (warm_up != nullptr && fills_since_sync_ > 0) {
    open_burst(event_came_first_ ? Burst::Style::triton : Burst::Style::inductor, *warm_up, listener);
  } else if (warm_up != nullptr && site.kernel->symbol->convolves && !warm_up_was_timed_) {
    open_burst(Burst::Style::cudnn, *warm_up, listener);
  } else {
    return ordinary(site);
  }
  return {burst_.id, true};
}

TuningDetector::Step TuningDetector::within_burst(const Site& site, Listener& listener) {
  if (site.kernel->symbol->fills) {
    if (++fills_since_sync_ == kLongFlush && !event_since_sync_) {
      burst_.has_long_flush = true;
      compare_with_previous(listener);
    }
    return {burst_.id, true};
  }
  if (!contains(burst_.candidates, site.kernel)) {
    const Site* warm_up = state_ == State::first_round ? warm_up_of(*site.kernel) : nullptr;
    if (warm_up == nullptr) {
      close_burst();
      return ordinary(site);
    }
    burst_.candidates.push_back(site.kernel);
    burst_.lead_ins.push_back(warm_up);
    compare_with_previous(listener);
  }
  if (state_ == State::first_round || event_since_sync_ || fills_since_sync_ > 0) return {burst_.id, true};
  // Only Triton warms up between its rounds, and nothing times that.
  if (burst_.style == Burst::Style::triton) return {.burst = burst_.id, .candidate = burst_.is_tuning};
  close_burst();
  return ordinary(site);
}

void TuningDetector::open_burst(Burst::Style style, const Site& warm_up, Listener& listener) {
  if (!follows_previous() || tried_.size() == kMostTried) {
    previous_ = {};
    tried_.clear();
  }
  burst_ = {.id = listener.next_burst_id(),
            .style = style,
            .candidates = {warm_up.kernel},
            .lead_ins = early_fills_};
  burst_.lead_ins.push_back(&warm_up);
  state_ = State::first_round;
  if (style != Burst::Style::cudnn && contains(tried_, warm_up.kernel)) {
    // A user's benchmark of a tuned kernel warms up with the winner's first run. Before a new round of
    // tuning, the last winner runs as well as the new candidate.
    std::size_t runs = 0;
    for (std::uint64_t launch = previous_ended_; launch < launches_; ++launch) {
      runs += recent_[launch % kRemembered]->kernel->symbol == warm_up.kernel->symbol ? 1 : 0;
    }
    burst_.is_users = runs == 1;
    previous_ = {};
    tried_.clear();
  }
  tried_.push_back(warm_up.kernel);
  compare_with_previous(listener);
}

void TuningDetector::compare_with_previous(Listener& listener) {
  if (previous_.id == 0 || !are_rivals(previous_, burst_)) return;
  if (!previous_.is_tuning) listener.found_tuning(previous_);
  previous_.is_tuning = burst_.is_tuning = true;
  listener.found_tuning(burst_);
}

void TuningDetector::close_burst() {
  previous_ = std::move(burst_);
  burst_ = {};
  previous_ended_ = warm_up_to_ = launches_;
  // Not `ordinary`: the next launch is checked for being the next candidate.
  warm_up_from_ = warm_up_to_;
  state_ = State::after_sync;
}

}  // namespace lightgap::agent
