// The one subscriber, and which callbacks it wants. The driver stand-in fires them.
#include "tools/simulator/cupti/callbacks.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <list>

#include "tools/simulator/cupti/call.hpp"
#include "tools/simulator/cupti/real.hpp"

namespace lightgap::simulator {
namespace {

struct Subscription {
  // A callback may still be running after its subscriber has left, so none is ever removed.
  std::list<Subscriber> known;
  CUpti_SubscriberHandle handle = nullptr;
  std::uintptr_t count = 0;
  std::string name;
};

Subscription& subscription() {
  static auto* const state = new Subscription;
  return *state;
}

bool is_current(CUpti_SubscriberHandle handle) {
  return handle != nullptr && handle == subscription().handle;
}

bool is_domain(CUpti_CallbackDomain domain) {
  return domain > CUPTI_CB_DOMAIN_INVALID && domain < CUPTI_CB_DOMAIN_SIZE;
}

bool is_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const CUpti_CallbackId size = domain == CUPTI_CB_DOMAIN_RESOURCE
                                    ? CUpti_CallbackId{CUPTI_CBID_RESOURCE_SIZE}
                                    : CUpti_CallbackId{CUPTI_DRIVER_TRACE_CBID_SIZE};
  return is_domain(domain) && id > 0 && id < size;
}

bool is_refused(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const char* name = nullptr;
  return scenario().quirks.refuses_absent_calls && domain == CUPTI_CB_DOMAIN_DRIVER_API &&
         cuptiGetCallbackName(domain, id, &name) == CUPTI_SUCCESS && dlsym(RTLD_DEFAULT, name) == nullptr;
}

void set_all(Hooks::Switches& switches, bool enabled) {
  std::fill(switches.begin(), switches.end(), enabled);
}

void set_all_domains(bool enabled) {
  for (Hooks::Switches& switches : hooks().callbacks) {
    set_all(switches, enabled);
  }
}

CUptiResult subscribe(CUpti_SubscriberHandle* handle, Subscriber subscriber,
                      const CUpti_SubscriberParams& names) {
  Subscription& state = subscription();
  const std::string& rival = state.handle != nullptr ? state.name : scenario().quirks.rival_subscriber;
  if (handle == nullptr) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  if (!rival.empty()) {
    if (names.oldSubscriberName != nullptr) {
      std::snprintf(names.oldSubscriberName, names.oldSubscriberSize, "%s", rival.c_str());
    }
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  const auto known = std::find(state.known.begin(), state.known.end(), subscriber);
  const Subscriber& kept = known == state.known.end() ? state.known.emplace_back(subscriber) : *known;
  hooks().subscriber = subscriber.callback == nullptr ? nullptr : &kept;
  state.name = names.subscriberName == nullptr ? "CUPTI" : std::string("CUPTI for ") + names.subscriberName;
  *handle = state.handle = to_pointer<CUpti_SubscriberHandle>(++state.count);
  return CUPTI_SUCCESS;
}

template <typename Change>
CUptiResult change_subscription(const char* function, CUpti_SubscriberHandle handle, bool valid,
                                const Change& change) {
  return serve_cupti(function, [&] {
    if (!is_current(handle) || !valid) {
      return CUPTI_ERROR_INVALID_PARAMETER;
    }
    change();
    return CUPTI_SUCCESS;
  });
}

}  // namespace

void drop_subscriber() {
  set_all_domains(false);
  hooks().subscriber = nullptr;
  subscription().handle = nullptr;
}

}  // namespace lightgap::simulator

using namespace lightgap::simulator;

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* user_data) {
  return serve_cupti(__func__, [&] { return subscribe(handle, {callback, user_data}, {}); });
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* user_data,
                              CUpti_SubscriberParams* names) {
  insist(names == nullptr || names->structSize == CUpti_SubscriberParams_STRUCT_SIZE, __func__,
         "has a wrong structSize");
  return serve_cupti(__func__, [&] {
    return subscribe(handle, {callback, user_data}, names == nullptr ? CUpti_SubscriberParams{} : *names);
  });
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
  return change_subscription(__func__, handle, true, drop_subscriber);
}

CUptiResult cuptiEnableCallback(std::uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return change_subscription(__func__, handle, is_callback(domain, id) && !is_refused(domain, id),
                             [&] { hooks().callbacks[domain][id] = enable != 0; });
}

CUptiResult cuptiEnableDomain(std::uint32_t enable, CUpti_SubscriberHandle handle,
                              CUpti_CallbackDomain domain) {
  return change_subscription(__func__, handle, is_domain(domain),
                             [&] { set_all(hooks().callbacks[domain], enable != 0); });
}

CUptiResult cuptiEnableAllDomains(std::uint32_t enable, CUpti_SubscriberHandle handle) {
  return change_subscription(__func__, handle, true, [&] { set_all_domains(enable != 0); });
}

CUptiResult cuptiGetCallbackState(std::uint32_t* enabled, CUpti_SubscriberHandle handle,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return change_subscription(__func__, handle, enabled != nullptr && is_callback(domain, id),
                             [&] { *enabled = hooks().callbacks[domain][id] ? 1 : 0; });
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  return serve_cupti(__func__, [&] { return CALL_REAL(cuptiGetCallbackName, domain, id, name); });
}
