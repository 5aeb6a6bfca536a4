// From the handle in a launch call to the kernel that it stands for.
#pragma once

#include <cxxabi.h>
#include <fnmatch.h>

#include "images.h"
#include "ledger.h"

namespace regwise {

struct Function {
  Kernel* kernel;
  CUfunction function;
  CUmodule module;
  CUdevice device;
  std::string arch;
  Dimensions cluster;  // from __cluster_dims__
  Layout layout;

  int attribute(CUfunction_attribute which) const {
    int value = 0;
    DRIVER(cuFuncGetAttribute)(&value, which, function);
    return value;
  }
};

class Functions {
 public:
  Functions(Folder& folder, Images& images, Ledger& ledger, std::string pattern)
      : folder_(folder), images_(images), ledger_(ledger), pattern_("*" + pattern + "*") {}

  // Null for a handle that has not been launched in this context.
  std::shared_ptr<const Function> known(CUcontext context, CUfunction handle) {
    std::lock_guard lock(mutex_);
    auto found = known_.find({context, handle});
    return found == known_.end() ? nullptr : found->second;
  }

  // The context must be current.
  std::shared_ptr<const Function> find(CUcontext context, CUfunction handle) {
    if (auto function = known(context, handle)) return function;
    auto function = std::make_shared<const Function>(resolve(handle));
    std::lock_guard lock(mutex_);
    return known_[{context, handle}] = function;
  }

  // The driver uses a handle again after its code is unloaded.
  void forget_handles() {
    std::lock_guard lock(mutex_);
    known_.clear();
  }

  // The driver has no call that reads this back.
  void set_cache_preference(void* handle, CUfunc_cache preference) {
    std::lock_guard lock(mutex_);
    cache_preferences_[handle] = preference;
  }

  int cache_preference(CUfunction handle, const Function& function) {
    CUfunc_cache preference = CU_FUNC_CACHE_PREFER_NONE;
    DRIVER(cuCtxGetCacheConfig)(&preference);
    std::lock_guard lock(mutex_);
    for (void* key : {handle, function.function})
      if (auto set = cache_preferences_.find(key); set != cache_preferences_.end() && set->second)
        preference = set->second;
    return preference;
  }

 private:
  Function resolve(CUfunction handle) {
    Function found{};
    // The driver does not check which of the two kinds of handle it is given, so we must know.
    found.function = handle;
    auto image = images_.of_kernel(handle);
    if (image) MUST(cuKernelGetFunction, &found.function, reinterpret_cast<CUkernel>(handle));
    const char* name;
    char gpu_name[256];
    int major, minor;
    MUST(cuFuncGetName, &name, found.function);
    MUST(cuFuncGetModule, &found.module, found.function);
    MUST(cuCtxGetDevice, &found.device);
    MUST(cuDeviceGetName, gpu_name, sizeof gpu_name, found.device);
    MUST(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, found.device);
    MUST(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, found.device);
    found.arch = "sm_" + std::to_string(10 * major + minor);
    found.cluster = {unsigned(found.attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)),
                     unsigned(found.attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)),
                     unsigned(found.attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH))};
    for (size_t offset, size;
         WORKS(cuFuncGetParamInfo, found.function, found.layout.size(), &offset, &size);)
      found.layout.emplace_back(offset, size);
    Object facts;
    facts.set("gpu", std::string(gpu_name)).set("arch", found.arch);
    facts.set("registers", found.attribute(CU_FUNC_ATTRIBUTE_NUM_REGS));
    if (!image) image = images_.of_function(found.function, found.module, name);
    if (image) facts.set("code", describe(*image));
    found.kernel =
        ledger_.kernel(name, facts, image && !image->is_fatbin_without_ptx() && is_selected(name));
    return found;
  }

  Object describe(Image& image) {
    Object code;
    code.set("image", image.save(folder_));
    if (image.linked_from) code.set("linked_ptx", image.linked_from->save(folder_));
    return code.set("jit_options", (image.linked_from ? *image.linked_from : image).options);
  }

  // Lets through all that `-k` can match, and some more: the exact rule is applied afterwards.
  bool is_selected(const char* name) const {
    std::unique_ptr<char, decltype(&std::free)> readable(
        abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
    return !fnmatch(pattern_.c_str(), name, 0) ||
           (readable && !fnmatch(pattern_.c_str(), readable.get(), 0));
  }

  Folder& folder_;
  Images& images_;
  Ledger& ledger_;
  const std::string pattern_;
  std::mutex mutex_;
  std::map<std::pair<CUcontext, CUfunction>, std::shared_ptr<const Function>> known_;
  std::map<void*, CUfunc_cache> cache_preferences_;
};

}  // namespace regwise
