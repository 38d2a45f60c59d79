// Preloaded, this delays a warning from any thread but the main one, as a busy machine's scheduler may.
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { kDelayUs = 50000 };

ssize_t writev(int descriptor, const struct iovec* parts, int count) {
  if (descriptor == STDERR_FILENO && syscall(SYS_gettid) != getpid()) usleep(kDelayUs);
  return syscall(SYS_writev, descriptor, parts, count);
}
