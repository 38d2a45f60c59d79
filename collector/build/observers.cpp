#include "collector/build/chains.hpp"
#include "collector/build/observer.hpp"
#include "collector/build/steps/step_observer.hpp"
#include "collector/build/successions.hpp"

namespace lightgap {

Observers make_observers(const ProcessRecord& record, const BuildOptions& options) {
  Observers observers;
  observers.push_back(make_chain_finder());
  if (options.find_steps) observers.push_back(make_step_observer(record, options.filter.steps));
  observers.push_back(std::make_unique<SuccessionObserver>(record));
  return observers;
}

}  // namespace lightgap
