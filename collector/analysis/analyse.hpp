#pragma once

#include <string>
#include <vector>

#include "collector/model/report.hpp"

namespace lightgap {

struct AnalysisOptions {
  GroupBy group_by = GroupBy::kernel;
  std::string kernel_name;  // A Pattern. Keeps only the matching rows; shares stay of the whole.
  std::vector<std::string> expectations;  // "PATTERN:flops=N,bytes=N"
};

// Throws the Error that analyse would, so that a typing mistake is refused before a program runs.
void validate(const AnalysisOptions& options);

Report analyse(std::shared_ptr<const Profile> profile, const AnalysisOptions& options = {});

}  // namespace lightgap
