// Profiles a kernel from C, then walks the report's kernels, metrics and notes.
//
//   build/samples/walk_report
//   lightgap run --simulate samples/api/fill.json -- build/samples/walk_report
#include <lightgap/lightgap.h>

#include "fill.h"

static void check(lightgap_status status) {
  if (status == LIGHTGAP_OK) return;
  fprintf(stderr, "lightgap: %s\n", lightgap_error());
  exit(2);
}

static void print_kernel(const lightgap_kernel* kernel) {
  printf("%s: %llu launches of %.0f ns", kernel->name, (unsigned long long)kernel->launches,
         kernel->duration_ns);
  if (kernel->verdict != NULL) {
    printf(", compute %.1f%%, memory %.1f%%: %s", kernel->compute_pct, kernel->memory_pct, kernel->verdict);
  }
  printf("\n");
  for (size_t index = 0; index < kernel->metric_count; ++index) {
    printf("  %s = %g\n", kernel->metrics[index]->name, kernel->metrics[index]->value);
  }
}

int main(void) {
  const struct Fill fill = prepare_fill();
  const char* const options[] = {"kernel-name=fill", "metrics=dram__bytes_write.sum", NULL};
  const lightgap_capture* capture = NULL;
  const lightgap_report* report = NULL;

  check(lightgap_start(options));
  launch_fills(fill, 256);
  check(lightgap_stop(&capture));
  check(lightgap_capture_report(capture, NULL, &report));
  lightgap_capture_free(capture);

  printf("source: %s\n", report->source);
  for (size_t index = 0; index < report->kernel_count; ++index) print_kernel(report->kernels[index]);
  for (size_t index = 0; index < report->note_count; ++index) printf("%s\n", report->notes[index]->text);
  lightgap_report_free(report);
  return 0;
}
