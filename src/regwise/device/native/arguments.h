// The arguments of the first launch of a shape, and the bits in which any other's have differed.
#pragma once

#include <optional>

#include "launch.h"

namespace regwise {

class Arguments {
 public:
  void add(const Launch& launch, const Layout& layout) {
    first_.reserve(layout.size()), varied_.reserve(layout.size());
    for (size_t i = 0; i < layout.size(); ++i) {
      std::string_view value = launch.argument(layout, i);
      if (i == first_.size()) {
        first_.emplace_back(value).resize(layout[i].second);
        varied_.emplace_back(layout[i].second, 0);
        changed_ = true;
      }
      if (value != first_[i]) note_difference(value, first_[i], varied_[i]);
    }
  }

  // A copy, unless it would be the same as the last.
  std::optional<Arguments> if_changed() {
    return std::exchange(changed_, false) ? std::optional(*this) : std::nullopt;
  }

  void describe(Object& line) const {
    line.set("arguments", in_hex(first_)).set("varied", in_hex(varied_));
  }

 private:
  // A value that is missing could have been anything.
  void note_difference(std::string_view value, const std::string& first, std::string& varied) {
    for (size_t at = 0; at < first.size(); ++at) {
      char bits = at < value.size() ? value[at] ^ first[at] : ~0;
      changed_ |= (bits & ~varied[at]) != 0;
      varied[at] |= bits;
    }
  }

  static std::vector<std::string> in_hex(std::vector<std::string> values) {
    for (std::string& value : values) value = hex(value);
    return values;
  }

  std::vector<std::string> first_, varied_;
  bool changed_ = false;
};

}  // namespace regwise
