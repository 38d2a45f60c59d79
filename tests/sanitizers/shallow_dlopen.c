// CUPTI loads its counter libraries with RTLD_DEEPBIND, which sanitizers refuse. Preloaded in front of
// the sanitizer, this drops the flag.
#include <dlfcn.h>

typedef void* Dlopen(const char* file, int mode);

void* dlopen(const char* file, int mode) {
  Dlopen* next = (Dlopen*)dlsym(RTLD_NEXT, "dlopen");
  return next(file, mode & ~RTLD_DEEPBIND);
}
