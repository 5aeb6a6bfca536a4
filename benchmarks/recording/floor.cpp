// The least that CUPTI costs a recorder: it is told of each launch and of its time, and does
// nothing.
#include <cupti.h>

#include <cstdlib>

extern "C" int InitializeInjection() {
  CUpti_SubscriberHandle subscriber;
  auto ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
  auto lend = [](uint8_t** buffer, size_t* size, size_t* most_records) {
    *buffer = static_cast<uint8_t*>(std::malloc(*size = 1 << 20));
    *most_records = 0;
  };
  auto take_back = [](CUcontext, uint32_t, uint8_t* buffer, size_t, size_t) { std::free(buffer); };
  if (cuptiSubscribe(&subscriber, ignore, nullptr) ||
      cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) ||
      cuptiActivityRegisterCallbacks(lend, take_back) ||
      cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
    std::abort();
  return 1;
}
