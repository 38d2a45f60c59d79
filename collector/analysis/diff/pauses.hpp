#pragma once

// Pauses of the host are rare and long, so a few more of them in one run outweigh all its other steps, and no
// test on means can tell that from a change.

#include <optional>
#include <string>
#include <vector>

#include "collector/model/steps.hpp"

namespace lightgap::diffing {

// If one run has more steps with a pause, but no more than chance gives this often, takes its surplus out and
// says so. Those that stay still show how long a pause is. Steps are in order, and there is at least one.
std::optional<std::string> even_out_pauses(std::vector<StepTime>& before, std::vector<StepTime>& after,
                                           double false_alarm_rate);

}  // namespace lightgap::diffing
