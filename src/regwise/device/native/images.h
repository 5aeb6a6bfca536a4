// The code that the program hands the driver (a fatbin, a cubin or PTX), and which of it holds a
// given kernel. An image is written to the recording when one of its kernels is first launched.
#pragma once

#include <elf.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "folder.h"

namespace regwise {

template <class Value>
Value read_at(const char* bytes, size_t offset) {
  Value value;
  std::memcpy(&value, bytes + offset, sizeof value);
  return value;
}

inline std::string read_file(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

using JitOptions = std::vector<std::array<Word, 2>>;

// The options that change the code. The others are log buffers and the like.
inline JitOptions jit_options(unsigned count, const CUjit_option* keys, void* const* values) {
  static const std::set<CUjit_option> kept = {
      CU_JIT_MAX_REGISTERS,      CU_JIT_OPTIMIZATION_LEVEL,       CU_JIT_GENERATE_DEBUG_INFO,
      CU_JIT_GENERATE_LINE_INFO, CU_JIT_MAX_THREADS_PER_BLOCK,    CU_JIT_MIN_CTA_PER_SM,
      CU_JIT_CACHE_MODE,         CU_JIT_OVERRIDE_DIRECTIVE_VALUES};
  JitOptions options;
  for (unsigned i = 0; i < count; ++i)
    if (kept.count(keys[i])) options.push_back({Word(keys[i]), unsigned(Word(values[i]))});
  return options;
}

class Image {
 public:
  // The runtime's wrappers point into the executable, which stays mapped; anything else is copied,
  // since the program may free it once it is loaded.
  Image(const void* loaded, JitOptions options) : options(std::move(options)) {
    auto start = static_cast<const char*>(loaded);
    if (starts_with(start, kWrapperMagic)) {
      start = read_at<const char*>(start, 8);
      bytes_ = {start, size_of(start)};
    } else {
      bytes_ = copy_.assign(start, size_of(start));
    }
  }

  static std::shared_ptr<Image> from_file(const char* path, JitOptions options) {
    return std::make_shared<Image>(read_file(path).c_str(), std::move(options));
  }

  std::string_view bytes() const { return bytes_; }

  // Such code cannot be tuned, and libraries are full of it, so it is not worth a snapshot.
  bool is_fatbin_without_ptx() const {
    const char* start = bytes_.data();
    if (!is_fatbin(start)) return false;
    for (size_t at = read_at<uint16_t>(start, 6); at + 16 <= bytes_.size();) {
      if (read_at<uint16_t>(start, at) == kPtxMember) return false;
      at += std::max<Word>(16, read_at<uint32_t>(start, at + 4) + read_at<Word>(start, at + 8));
    }
    return true;
  }

  const std::string& save(Folder& folder) {
    std::lock_guard lock(saving_);
    if (name_.empty()) {
      Span span{Word(bytes_.data()), bytes_.size()};
      Digest digest{};
      for (Word i = 0; 8 * i < span.size; ++i) digest.add(word_at(span, i), i, span.size);
      if (!folder.holds("code/" + name_of(digest))) folder.put("code/" + name_of(digest), bytes_);
      name_ = name_of(digest);
    }
    return name_;
  }

  const JitOptions options;
  std::shared_ptr<Image> linked_from;  // the only input of the cuLink job that made this cubin

 private:
  static constexpr const char* kWrapperMagic = "\xb1\x43\x62\x46";
  static constexpr uint16_t kPtxMember = 1;

  static bool starts_with(const char* start, const char* magic) {
    return !std::strncmp(start, magic, 4);
  }
  static bool is_fatbin(const char* start) { return starts_with(start, "\x50\xed\x55\xba"); }
  static bool is_elf(const char* start) { return starts_with(start, ELFMAG); }

  // The driver is never told an image's size, so each format gives its own.
  static size_t size_of(const char* start) {
    if (is_fatbin(start)) return read_at<uint16_t>(start, 6) + read_at<Word>(start, 8);
    if (!is_elf(start)) return std::strlen(start);
    auto header = read_at<Elf64_Ehdr>(start, 0);
    return std::max(header.e_shoff + size_t{header.e_shnum} * header.e_shentsize,
                    header.e_phoff + size_t{header.e_phnum} * header.e_phentsize);
  }

  std::string copy_, name_;
  std::string_view bytes_;
  std::mutex saving_;
};

class Images {
 public:
  using Shared = std::shared_ptr<Image>;

  void add_module(CUmodule module, Shared image) { add(modules_, module, std::move(image)); }
  void add_library(CUlibrary library, Shared image) { add(libraries_, library, std::move(image)); }

  void add_kernels(CUlibrary library, const CUkernel* kernels, unsigned count) {
    std::lock_guard lock(mutex_);
    for (unsigned i = 0; i < count && libraries_.count(library); ++i)
      kernels_[kernels[i]] = library;
  }

  void remove(void* module_or_library) {
    std::lock_guard lock(mutex_);
    modules_.erase(static_cast<CUmodule>(module_or_library));
    if (!libraries_.erase(static_cast<CUlibrary>(module_or_library))) return;
    for (auto at = kernels_.begin(); at != kernels_.end();)
      at = at->second == module_or_library ? kernels_.erase(at) : std::next(at);
  }

  void begin_link(CUlinkState link, JitOptions options) {
    std::lock_guard lock(mutex_);
    links_[link] = {std::move(options), {}};
  }

  // `ptx` is empty for an input of another kind.
  void add_to_link(CUlinkState link, const std::string& ptx, const JitOptions& own_options) {
    std::lock_guard lock(mutex_);
    JitOptions options = links_[link].options;
    options.insert(options.end(), own_options.begin(), own_options.end());
    links_[link].inputs.push_back(ptx.empty() ? nullptr
                                              : std::make_shared<Image>(ptx.c_str(), options));
  }

  void complete_link(CUlinkState link, const void* cubin) {
    std::lock_guard lock(mutex_);
    if (links_[link].inputs.size() == 1)
      linked_[std::string(Image(cubin, {}).bytes())] = links_[link].inputs[0];
    links_.erase(link);
  }

  // The PTX that cuLink turned into the cubin being loaded, if it did.
  Shared link_input(const void* loaded) {
    std::lock_guard lock(mutex_);
    auto start = static_cast<const char*>(loaded);
    for (const auto& [cubin, input] : linked_)
      // Byte by byte, since `loaded` may be shorter than this cubin.
      if (std::mismatch(cubin.begin(), cubin.end(), start).first == cubin.end()) return input;
    return nullptr;
  }

  // Null if the handle is not a CUkernel.
  Shared of_kernel(void* handle) {
    std::lock_guard lock(mutex_);
    auto found = kernels_.find(static_cast<CUkernel>(handle));
    return found == kernels_.end() ? nullptr : libraries_.at(found->second);
  }

  Shared of_function(CUfunction function, CUmodule module, const char* name) {
    std::unique_lock lock(mutex_);
    if (auto own = modules_.find(module); own != modules_.end()) return own->second;
    auto libraries = libraries_;
    lock.unlock();
    for (const auto& [library, image] : libraries) {
      CUkernel kernel;
      CUfunction candidate;
      if (WORKS(cuLibraryGetKernel, &kernel, library, name) &&
          WORKS(cuKernelGetFunction, &candidate, kernel) && candidate == function)
        return image;
    }
    return nullptr;
  }

 private:
  struct Link {
    JitOptions options;
    std::vector<Shared> inputs;
  };

  template <class Handle>
  void add(std::map<Handle, Shared>& table, Handle handle, Shared image) {
    std::lock_guard lock(mutex_);
    table[handle] = std::move(image);
  }

  std::mutex mutex_;
  std::map<CUmodule, Shared> modules_;
  std::map<CUlibrary, Shared> libraries_;
  std::map<CUkernel, CUlibrary> kernels_;
  std::map<CUlinkState, Link> links_;
  std::map<std::string, Shared> linked_;
};

}  // namespace regwise
