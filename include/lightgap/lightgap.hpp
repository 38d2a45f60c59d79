#pragma once

// The C API with ownership and exceptions, for C++17 and later. It is all inline, so no C++ type crosses
// into the library, and any compiler or standard library will do.
//
//   lightgap::Recording recording({"kernel-name=regex:gemm"});
//   step();
//   for (const lightgap::Kernel& kernel : recording.report().kernels()) use(kernel->compute_pct);

#include <lightgap/lightgap.h>

#include <cmath>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lightgap {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Each is "name=value", or a switch's name.
using Options = std::vector<std::string>;

namespace detail {

inline void check(lightgap_status status) {
  if (status != LIGHTGAP_OK) throw Error(lightgap_error());
}

inline std::vector<const char*> c_list(const std::vector<std::string>& words) {
  std::vector<const char*> list;
  for (const std::string& word : words) list.push_back(word.c_str());
  list.push_back(nullptr);
  return list;
}

// Calls a function whose last parameter receives an object, and takes that object over.
template <typename Object, typename Function, typename... Arguments>
std::shared_ptr<const Object> receive(void (*release)(const Object*), Function make, Arguments... arguments) {
  const Object* object = nullptr;
  check(make(arguments..., &object));
  return {object, release};
}

template <typename Function, typename Subject>
std::string render(Function function, const Subject* subject, const std::string& format, unsigned columns) {
  const auto text = receive(lightgap_text_free, function, subject, format.c_str(), columns);
  return {text->data, text->size};
}

}  // namespace detail

// A row of a report, which it keeps alive. `kernel->verdict` reads a field of lightgap_kernel.
class Kernel {
 public:
  explicit Kernel(std::shared_ptr<const lightgap_kernel> fields) : fields_(std::move(fields)) {}

  const lightgap_kernel* operator->() const { return fields_.get(); }

  std::optional<double> metric(const std::string& name) const {
    const double value = lightgap_kernel_metric(fields_.get(), name.c_str());
    return std::isnan(value) ? std::nullopt : std::optional(value);
  }

  std::vector<const lightgap_metric*> metrics() const {
    return {fields_->metrics, fields_->metrics + fields_->metric_count};
  }

  std::vector<const lightgap_finding*> findings() const {
    return {fields_->findings, fields_->findings + fields_->finding_count};
  }

 private:
  std::shared_ptr<const lightgap_kernel> fields_;
};

// Copies are cheap, and share one immutable report.
class Report {
 public:
  explicit Report(std::shared_ptr<const lightgap_report> fields) : fields_(std::move(fields)) {}

  const lightgap_report* get() const { return fields_.get(); }
  const lightgap_report* operator->() const { return get(); }

  std::vector<Kernel> kernels() const {
    std::vector<Kernel> rows;
    for (std::size_t index = 0; index < fields_->kernel_count; ++index) {
      rows.emplace_back(std::shared_ptr<const lightgap_kernel>(fields_, fields_->kernels[index]));
    }
    return rows;
  }

  std::vector<const lightgap_note*> notes() const {
    return {fields_->notes, fields_->notes + fields_->note_count};
  }

  std::string render(const std::string& format = "text", unsigned columns = 0) const {
    return detail::render(lightgap_report_render, get(), format, columns);
  }

  void save(const std::string& path) const { detail::check(lightgap_report_save(get(), path.c_str())); }

 private:
  std::shared_ptr<const lightgap_report> fields_;
};

inline Report load(const std::vector<std::string>& paths, const Options& options = {}) {
  return Report(detail::receive(lightgap_report_free, lightgap_load, detail::c_list(paths).data(),
                                detail::c_list(options).data()));
}

class Diff {
 public:
  Diff(const Report& before, const Report& after, const Options& options = {})
      : fields_(detail::receive(lightgap_diff_free, lightgap_compare, before.get(), after.get(),
                                detail::c_list(options).data())) {}

  const lightgap_diff* operator->() const { return fields_.get(); }

  std::vector<const lightgap_comparison*> kernels() const {
    return {fields_->kernels, fields_->kernels + fields_->kernel_count};
  }

  std::string render(const std::string& format = "text", unsigned columns = 0) const {
    return detail::render(lightgap_diff_render, fields_.get(), format, columns);
  }

  void save(const std::string& path) const { detail::check(lightgap_diff_save(fields_.get(), path.c_str())); }

 private:
  std::shared_ptr<const lightgap_diff> fields_;
};

// Records from its construction until stop(), report(), capture() or its destruction.
class Recording {
 public:
  Recording() : Recording(Options()) {}
  // Without this overload, {"a=1", "b=2"} could be read as the two ends of one string.
  explicit Recording(std::initializer_list<std::string> options) : Recording(Options(options)) {}
  explicit Recording(const Options& options) {
    detail::check(lightgap_start(detail::c_list(options).data()));
  }

  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  // A destructor cannot throw, so call stop() to learn whether the output files were written.
  ~Recording() {
    if (running_) lightgap_stop(nullptr);
  }

  // Waits for the kernels in flight. A second call does nothing.
  void stop() {
    if (!std::exchange(running_, false)) return;
    const lightgap_capture* capture = nullptr;
    const lightgap_status status = lightgap_stop(&capture);
    capture_.reset(capture);
    detail::check(status);
  }

  // The bytes of a .lgap file, valid while this object lives.
  std::string_view capture() {
    stop();
    if (!capture_) throw Error("the recording failed as it stopped, so it has no capture. Record again.");
    return {static_cast<const char*>(capture_->data), capture_->size};
  }

  Report report(const Options& options = {}) {
    capture();
    return Report(detail::receive(lightgap_report_free, lightgap_capture_report, capture_.get(),
                                  detail::c_list(options).data()));
  }

 private:
  bool running_ = true;
  std::unique_ptr<const lightgap_capture, void (*)(const lightgap_capture*)> capture_{nullptr,
                                                                                      lightgap_capture_free};
};

}  // namespace v1
}  // namespace lightgap
