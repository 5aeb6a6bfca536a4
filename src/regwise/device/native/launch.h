// One launch, in the same form whichever of the driver's calls made it.
#pragma once

#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include "digest.h"
#include "driver.h"
#include "json.h"

namespace regwise {

using Dimensions = std::array<unsigned, 3>;

inline Word volume(const Dimensions& d) { return Word{d[0]} * d[1] * d[2]; }

struct Shape {
  Dimensions grid, block;
  unsigned shared_bytes;
  Dimensions cluster{};  // zeros without one
  bool cooperative = false;
  bool graph = false;

  auto key() const { return std::tie(grid, block, shared_bytes, cluster, cooperative, graph); }
  bool operator<(const Shape& other) const { return key() < other.key(); }
};

// The offset and size of each of a kernel's parameters.
using Layout = std::vector<std::pair<size_t, size_t>>;

struct Launch {
  CUfunction handle;  // may really be a CUkernel
  Shape shape;
  CUstream stream;
  void** parameters;
  void** extra;
  int carve_out = -1;

  // For cuLaunchKernel, cuLaunchCooperativeKernel and their twins.
  template <class Call>
  static Launch plain(const Call& call, void** extra) {
    Shape shape{{call.gridDimX, call.gridDimY, call.gridDimZ},
                {call.blockDimX, call.blockDimY, call.blockDimZ},
                call.sharedMemBytes};
    return {call.f, shape, call.hStream, call.kernelParams, extra};
  }

  static Launch configured(const CUlaunchConfig& config, CUfunction handle, void** parameters,
                           void** extra) {
    Shape shape{{config.gridDimX, config.gridDimY, config.gridDimZ},
                {config.blockDimX, config.blockDimY, config.blockDimZ},
                config.sharedMemBytes};
    Launch launch{handle, shape, config.hStream, parameters, extra};
    for (unsigned i = 0; config.attrs && i < config.numAttrs; ++i) {
      const auto& [id, padding, value] = config.attrs[i];
      if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) launch.shape.cooperative = value.cooperative;
      if (id == CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
        launch.carve_out = value.sharedMemCarveout;
      if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        launch.shape.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    }
    return launch;
  }

  // From the list of pointers or from the one buffer in `extra`. Empty if the launch lacks it.
  std::string_view argument(const Layout& layout, size_t index) const {
    auto [offset, size] = layout[index];
    if (parameters) return {static_cast<char*>(parameters[index]), parameters[index] ? size : 0};
    std::string_view buffer = packed_arguments();
    return offset + size <= buffer.size() ? buffer.substr(offset, size) : "";
  }

  std::vector<std::string> arguments(const Layout& layout) const {
    std::vector<std::string> values;
    for (size_t i = 0; i < layout.size(); ++i)
      if (values.emplace_back(argument(layout, i)).size() != layout[i].second)
        throw Obstacle("its launch did not pass all of its arguments");
    return values;
  }

  std::string_view packed_arguments() const {
    const char* buffer = nullptr;
    const size_t* size = nullptr;
    for (void** item = extra; item && item[0] != CU_LAUNCH_PARAM_END; item += 2) {
      if (item[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<char*>(item[1]);
      if (item[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = static_cast<size_t*>(item[1]);
    }
    return {buffer, buffer && size ? *size : 0};
  }
};

}  // namespace regwise
