// The memory that the program holds now. Mappings count, reservations do not.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "digest.h"
#include "driver.h"

namespace regwise {

struct Allocation {
  enum Kind {
    kDevice,
    kMapping,     // from cuMemMap: not readable until the program grants access
    kHostMapped,  // host memory that the program asked to use from kernels
    kHostPinned,  // host memory that kernels could use, but that mostly stages copies
  };
  Span span;
  Kind kind;
  CUcontext owner;  // null when it outlives any context, as pooled and mapped memory do

  bool on_host() const { return kind == kHostMapped || kind == kHostPinned; }
};

class Allocations {
 public:
  void add(Allocation allocation) {
    std::lock_guard lock(mutex_);
    if (allocation.span.size) live_.insert_or_assign(allocation.span.address, allocation);
  }

  // One cuMemUnmap may cover several mappings.
  void remove(Word address, Word size = 1) {
    std::lock_guard lock(mutex_);
    live_.erase(live_.lower_bound(address), live_.lower_bound(address + size));
  }

  void forget(CUcontext context) {
    std::lock_guard lock(mutex_);
    for (auto at = live_.begin(); at != live_.end();)
      at = at->second.owner == context ? live_.erase(at) : std::next(at);
  }

  // What a kernel of the current context may reach, in order of address.
  std::vector<Allocation> reachable(CUcontext context, CUdevice device) {
    std::unique_lock lock(mutex_);
    auto live = live_;
    lock.unlock();
    std::vector<Allocation> found;
    for (const auto& [address, allocation] : live)
      if (is_reachable(allocation, context, device)) found.push_back(allocation);
    return found;
  }

 private:
  static bool is_reachable(const Allocation& allocation, CUcontext context, CUdevice device) {
    if (allocation.on_host() || allocation.owner == context) return true;
    if (allocation.kind == Allocation::kMapping) {
      CUmemLocation here{};
      here.type = CU_MEM_LOCATION_TYPE_DEVICE;
      here.id = device;
      unsigned long long access = 0;
      return WORKS(cuMemGetAccess, &access, &here, allocation.span.address) && access;
    }
    // A pool serves its whole device, as does what a green context allocated.
    int home = -1;
    return WORKS(cuPointerGetAttribute, &home, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                 allocation.span.address) &&
           home == device;
  }

  std::mutex mutex_;
  std::map<Word, Allocation> live_;
};

}  // namespace regwise
