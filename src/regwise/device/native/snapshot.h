// One launch's arguments, with the program's memory before it and after it.
#pragma once

#include <set>

#include "allocations.h"
#include "images.h"
#include "scanner.h"

namespace regwise {

class Snapshot {
 public:
  // Later samples leave a quarter of the limit to kernels that have none yet.
  Snapshot(Probe& probe, Folder& folder, Object facts, bool first)
      : probe(probe), folder_(folder), facts_(std::move(facts)), part_(first ? 1 : 0.75) {}

  // A kernel may reach any allocation through a stored pointer, so all are taken. If they do not
  // fit, those that its arguments and globals point into may do; a replay shows whether they did.
  void take_before(const std::vector<std::string>& arguments,
                   const std::map<std::string, Span>& globals,
                   const std::vector<Allocation>& allocations) {
    Scanner scanner(probe, folder_);
    std::set<Word> pointers;
    for (const std::string& argument : arguments) {
      arguments_.push_back(hex(argument));
      collect_words(argument, pointers);
    }
    for (const auto& [name, span] : globals)
      if (span.size <= kLargestPointerTable) collect_words(scanner.download(span), pointers);
    for (bool everything : {true, false}) {
      regions_.clear();
      for (const auto& [name, span] : globals) regions_.push_back({span, "global", name});
      for (const Allocation& allocation : allocations) {
        auto pointer = pointers.lower_bound(allocation.span.address);
        bool pointed_into =
            pointer != pointers.end() && *pointer < allocation.span.address + allocation.span.size;
        if (pointed_into || (everything && allocation.kind != Allocation::kHostPinned))
          regions_.push_back({allocation.span, allocation.on_host() ? "host" : "device", ""});
      }
      if (auto names = scanner.store(chunks(), part_)) {
        before_ = std::move(*names);
        whole_ = everything;
        return;
      }
    }
    throw Obstacle(kFull);
  }

  void take_after() {
    auto after = Scanner(probe, folder_).store(chunks(), 1);
    if (!after) throw Obstacle(kFull);
    std::vector<Object> regions;
    size_t at = 0;
    for (const Region& region : regions_) {
      size_t end = at + Scanner::chunks_of(region.span).size();
      Object& fields = regions.emplace_back();
      fields.set("kind", region.kind)
          .set("address", region.span.address)
          .set("size", region.span.size);
      fields.set("before", std::vector(before_.begin() + at, before_.begin() + end));
      fields.set("after", std::vector(after->begin() + at, after->begin() + end));
      if (!region.name.empty()) fields.set("name", region.name);
      at = end;
    }
    folder_.put_snapshot(
        facts_.set("arguments", arguments_).set("whole", whole_).set("regions", regions));
  }

  Probe& probe;

 private:
  static constexpr Word kLargestPointerTable = 64 << 10;
  static constexpr const char* kFull =
      "its memory did not fit within the size limit; raise --size-limit, or name it with -k";

  struct Region {
    Span span;
    const char* kind;
    std::string name;
  };

  static void collect_words(std::string_view bytes, std::set<Word>& words) {
    for (size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word))
      words.insert(read_at<Word>(bytes.data(), at));
  }

  std::vector<Span> chunks() const {
    std::vector<Span> all;
    for (const Region& region : regions_)
      for (Span chunk : Scanner::chunks_of(region.span)) all.push_back(chunk);
    return all;
  }

  Folder& folder_;
  Object facts_;
  double part_;
  bool whole_ = true;
  std::vector<Region> regions_;
  std::vector<std::string> arguments_, before_;
};

}  // namespace regwise
