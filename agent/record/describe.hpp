#pragma once

#include "agent/cupti/driver.hpp"
#include "agent/record/process_info.hpp"
#include "schema/wire.capnp.h"

namespace lightgap::agent {

void write_process(const ProcessInfo& process, wire::Process::Builder out);
void write_device(const driver::DeviceInfo& device, wire::Device::Builder out);

}  // namespace lightgap::agent
