#include "agent/measure/chip_plans.hpp"

#include "agent/cupti/range_profiler.hpp"

namespace lightgap::agent {
namespace {

std::map<std::string, ChipPlans>& plans_by_chip() {
  static auto* plans = new std::map<std::string, ChipPlans>;
  return *plans;
}

}  // namespace

ChipPlans& ChipPlans::of(const std::string& chip_name, driver::Context context) {
  if (const auto known = plans_by_chip().find(chip_name); known != plans_by_chip().end())
    return known->second;
  auto availability = context != nullptr ? counter_availability(context) : std::vector<std::uint8_t>{};
  return plans_by_chip().try_emplace(chip_name, chip_name, std::move(availability)).first->second;
}

void ChipPlans::close_chips() noexcept {
  for (auto& [name, plans] : plans_by_chip()) plans.chip_.reset();
}

ChipPlans::ChipPlans(std::string name, std::vector<std::uint8_t> availability)
    : name_(std::move(name)), availability_(std::move(availability)) {}

Chip& ChipPlans::chip() {
  if (!chip_) chip_ = std::make_unique<Chip>(name_, availability_);
  return *chip_;
}

const CounterConfig& ChipPlans::config_for(const std::vector<std::string>& metrics) {
  const auto known = configs_.find(metrics);
  return known != configs_.end() ? known->second
                                 : configs_.emplace(metrics, chip().configure(metrics)).first->second;
}

const LivePlan& ChipPlans::groups_for(const std::vector<std::string>& metrics) {
  const auto known = groups_.find(metrics);
  return known != groups_.end() ? known->second
                                : groups_.emplace(metrics, plan_groups(chip(), metrics)).first->second;
}

const LivePlan& ChipPlans::speed_of_light_groups() {
  if (!speed_of_light_) speed_of_light_ = plan_speed_of_light(chip());
  return *speed_of_light_;
}

}  // namespace lightgap::agent
