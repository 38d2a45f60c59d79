#include "tools/cli/run_outputs.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "schema/error.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/signals.hpp"

namespace lightgap::cli {
namespace {

constexpr std::string_view kStandardOutput = "stdout";
constexpr std::string_view kStandardError = "stderr";

bool is_file(std::string_view where) {
  return !where.empty() && where != kStandardOutput && where != kStandardError;
}

bool names_a_report(std::string_view path) {
  try {
    format_of_file(path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void RunOutputs::declare(Flags& flags) {
  presentation_.declare(flags);
  flags.value("--log-file", "FILE|stdout|stderr", "Where the text report goes, or with --csv the CSV",
              log_file_);
}

void RunOutputs::prepare(const Options& options) {
  presentation_.check(presentation_.csv ? Format::csv : Format::text);
  if (!options.output.empty()) capture_ = checked_output(options.output, options.force_overwrite, ".lgap");
  if (options.report.empty() && names_a_report(options.output))
    tell(fmt::format("-o keeps a capture, here {}. For a report in that format, use --report.", capture_));
  if (!options.report.empty()) {
    report_file_ = checked_output(options.report, options.force_overwrite);
    report_format_ = format_of_file(report_file_);
  }
  if (!is_file(log_file_)) return;
  log_file_ = checked_output(log_file_, options.force_overwrite);
  for (const std::string& other : {capture_, report_file_}) {
    if (!other.empty() && std::filesystem::weakly_canonical(std::filesystem::absolute(other)) ==
                              std::filesystem::weakly_canonical(std::filesystem::absolute(log_file_))) {
      throw Error(fmt::format("--log-file and another output are both {}. Give each its own name.", other));
    }
  }
}

bool RunOutputs::deliver(Profile profile, int descriptor) const {
  const SignalQueue write_signals({});
  const Report report = presentation_.analyse(std::move(profile));
  bool delivered = true;
  const auto attempt = [&](Format format, std::string_view where) {
    try {
      print(report, format, where);
    } catch (const Error& error) {
      tell(error.what());
      delivered = false;
    }
  };
  if (!report_file_.empty()) attempt(report_format_, report_file_);
  const std::string_view usual =
      descriptor == STDOUT_FILENO || presentation_.csv ? kStandardOutput : kStandardError;
  const std::string_view chosen = log_file_.empty() ? usual : log_file_;
  if (presentation_.csv && chosen != kStandardError) attempt(Format::text, kStandardError);
  attempt(presentation_.csv ? Format::csv : Format::text, chosen);
  return delivered;
}

void RunOutputs::print(const Report& report, Format format, std::string_view where) const {
  if (where == kStandardOutput) {
    print_result(presentation_.render_for(report, format, STDOUT_FILENO));
  } else if (where == kStandardError) {
    std::fputs(presentation_.render_for(report, format, STDERR_FILENO).c_str(), stderr);
  } else {
    write_file(std::string(where), presentation_.render_for(report, format, -1));
  }
}

}  // namespace lightgap::cli
