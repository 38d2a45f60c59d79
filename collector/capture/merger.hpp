#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>

#include "collector/model/profile.hpp"

namespace lightgap {

// Fills a Profile so that each device, range, kernel and note is in it once. The add functions return
// the index of the entry, and expect arguments whose own indices refer to this profile.
class ProfileMerger {
 public:
  std::size_t add_device(const Device& device);
  std::size_t add_range(const Range& range);
  std::size_t add_kernel(Kernel kernel);
  void add_skipped(const Skipped& skipped);
  void add_note(const Note& note);

  // Takes everything but `source`.
  void add_profile(Profile other);

  Profile& profile() { return profile_; }

 private:
  using KernelKey = std::tuple<std::string, Kernel::Kind, std::size_t, std::optional<Dimensions>,
                               std::optional<Dimensions>, std::optional<std::uint32_t>>;

  Profile profile_;
  std::map<std::pair<std::string, std::string>, std::size_t> devices_;
  std::map<std::tuple<std::size_t, std::string, std::string, bool>, std::size_t> ranges_;
  std::map<KernelKey, std::size_t> kernels_;
  std::map<std::pair<std::string, std::string>, std::size_t> skipped_;
  std::set<std::pair<std::string, std::string>> notes_;
};

}  // namespace lightgap
