#pragma once

#include <string>

#include "tools/cli/presentation.hpp"

namespace lightgap::cli {

// What run and attach leave behind: a capture, a report file, CSV, and the text report.
class RunOutputs {
 public:
  void declare(Flags& flags);

  // Checks the names before any work is done. Throws Error.
  void prepare(const Options& options);

  const std::string& capture() const { return capture_; }
  LoadOptions load_options() const { return presentation_.load_options(report_format_); }
  Presentation& presentation() { return presentation_; }
  const std::string& log_file() const { return log_file_; }

  // The text report goes to `descriptor`, unless --log-file diverts it or CSV has taken standard output.
  // One output's failure costs no other: it is told, and false is returned.
  bool deliver(Profile profile, int descriptor) const;

 private:
  void print(const Report& report, Format format, std::string_view where) const;

  Presentation presentation_;
  std::string log_file_;
  std::string capture_;
  std::string report_file_;
  Format report_format_ = Format::text;
};

}  // namespace lightgap::cli
