#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>

namespace lightgap::agent {

// A zeroed array straight from the kernel. Untouched parts cost no memory, and freeing it does not
// retune the host's malloc, as freeing a large block would.
template <typename Item, std::size_t kCount>
class Pages {
 public:
  Pages()
      : items_(static_cast<Item*>(
            mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    if (items_ == MAP_FAILED) throw std::bad_alloc();
  }
  ~Pages() { munmap(items_, kBytes); }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  Item& operator[](std::size_t index) const { return items_[index]; }

 private:
  static constexpr std::size_t kBytes = sizeof(Item) * kCount;

  Item* items_;
};

}  // namespace lightgap::agent
