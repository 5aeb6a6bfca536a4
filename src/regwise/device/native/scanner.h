// Reads the program's GPU memory in chunks, and stores those that the recording does not yet hold.
//
// Chunks are digested on the GPU, so unchanged memory never crosses to the host. The digest kernel
// reads a staging buffer and never the program's own memory: the driver refuses a copy from a bad
// address, whereas a kernel that touched one would ruin the program's context.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "folder.h"

namespace regwise {

// An obstacle that would come again at each launch, and costs the program time each time.
struct LastingObstacle : Obstacle {
  using Obstacle::Obstacle;
};

constexpr Word kChunkBytes = 4 << 20;

// What a scanner keeps in one context between snapshots.
class Probe {
 public:
  Probe(CUcontext context, std::string cubin) : context(context), cubin_(std::move(cubin)) {
    MUST(cuEventCreate, &idle_, CU_EVENT_DISABLE_TIMING);
  }

  // Unlike cuCtxSynchronize this gives up, for a kernel may be waiting on the thread that we hold.
  void await_idle(const char* obstacle) {
    MUST(cuCtxRecordEvent, context, idle_);
    CUresult state = patiently([&] { return DRIVER(cuEventQuery)(idle_); });
    if (state == CUDA_ERROR_NOT_READY) throw LastingObstacle(obstacle);
    if (state != CUDA_SUCCESS) throw LastingObstacle("the program's own GPU work had failed");
  }

  // Loading code waits for the GPU, so it is left until the GPU is known to be idle.
  void load() {
    if (digest) return;
    CUmodule module;
    MUST(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    MUST(cuModuleLoad, &module, cubin_.c_str());
    MUST(cuModuleGetFunction, &digest, module, "regwise_digest");
  }

  const CUcontext context;
  CUstream stream = nullptr;
  CUfunction digest = nullptr;

 private:
  std::string cubin_;
  CUevent idle_;
};

// Lives for half a snapshot, so that the program finds its free memory as it left it.
class Scanner {
 public:
  Scanner(Probe& probe, Folder& folder) : probe_(probe), folder_(folder) {
    probe.load();
    MUST(cuMemAlloc, &staging_, kStagingBytes + kRows * (sizeof(Span) + sizeof(Digest)));
  }
  Scanner(const Scanner&) = delete;
  ~Scanner() { DRIVER(cuMemFree)(staging_); }

  static std::vector<Span> chunks_of(Span span) {
    std::vector<Span> chunks;
    for (Word at = 0; at < span.size; at += kChunkBytes)
      chunks.push_back({span.address + at, std::min(kChunkBytes, span.size - at)});
    return chunks;
  }

  // The names of all the chunks, or nothing if storing them would pass `part` of the size limit.
  std::optional<std::vector<std::string>> store(const std::vector<Span>& chunks, double part) {
    std::vector<std::string> names = digests(chunks);
    std::map<std::string, Span> missing;
    Word bytes = 0;
    for (size_t i = 0; i < chunks.size(); ++i)
      if (names[i] != name_of({}) && !folder_.holds("memory/" + names[i]) &&
          missing.emplace(names[i], chunks[i]).second)
        bytes += chunks[i].size;
    if (!folder_.claim(bytes, part)) return std::nullopt;
    for (const auto& [name, chunk] : missing) folder_.put("memory/" + name, download(chunk));
    return names;
  }

  std::string_view download(Span span) {
    if (host_.size() < span.size) host_.resize(span.size);
    MUST(cuMemcpyAsync, CUdeviceptr(host_.data()), span.address, span.size, probe_.stream);
    MUST(cuStreamSynchronize, probe_.stream);
    return {host_.data(), span.size};
  }

 private:
  static constexpr Word kStagingBytes = 16 * kChunkBytes, kRows = 4096;

  std::vector<std::string> digests(const std::vector<Span>& chunks) {
    std::vector<std::string> names;
    std::vector<Span> staged;
    Word used = 0;
    for (Span chunk : chunks) {
      if (used + chunk.size > kStagingBytes || staged.size() == kRows) {
        digest_staged(std::exchange(staged, {}), names);
        used = 0;
      }
      MUST(cuMemcpyAsync, staging_ + used, chunk.address, chunk.size, probe_.stream);
      staged.push_back({staging_ + used, chunk.size});
      used += (chunk.size + 255) / 256 * 256;
    }
    if (!staged.empty()) digest_staged(staged, names);
    return names;
  }

  void digest_staged(const std::vector<Span>& staged, std::vector<std::string>& names) {
    CUdeviceptr table = staging_ + kStagingBytes, results = table + kRows * sizeof(Span);
    std::vector<Digest> found(staged.size());
    void* arguments[] = {&table, &results};
    MUST(cuMemcpyHtoDAsync, table, staged.data(), staged.size() * sizeof(Span), probe_.stream);
    MUST(cuMemsetD8Async, results, 0, found.size() * sizeof(Digest), probe_.stream);
    MUST(cuLaunchKernel, probe_.digest, staged.size(), 64, 1, 256, 1, 1, 0, probe_.stream,
         arguments, nullptr);
    MUST(cuMemcpyDtoHAsync, found.data(), results, found.size() * sizeof(Digest), probe_.stream);
    MUST(cuStreamSynchronize, probe_.stream);
    for (Digest digest : found) names.push_back(name_of(digest));
  }

  Probe& probe_;
  Folder& folder_;
  CUdeviceptr staging_;
  std::vector<char> host_;
};

}  // namespace regwise
