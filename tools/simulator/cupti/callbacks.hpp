#pragma once

namespace lightgap::simulator {

// Frees the subscriber's slot and disables every callback. Needs the driver's lock.
void drop_subscriber();

}  // namespace lightgap::simulator
