// Just enough JSON to write the records of model/recording.py.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace regwise {

inline std::string hex(std::string_view bytes) {
  std::string text;
  for (unsigned char byte : bytes) {
    text += "0123456789abcdef"[byte >> 4];
    text += "0123456789abcdef"[byte & 15];
  }
  return text;
}

class Object {
 public:
  template <class Value>
  Object& set(const char* key, const Value& value) {
    fields_.append(fields_.empty() ? "\"" : ",\"").append(key).append("\":").append(encode(value));
    return *this;
  }

  std::string text() const { return "{" + fields_ + "}"; }

 private:
  template <class Value>
  static std::string encode(const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_integral_v<Value>) {
      return std::to_string(value);
    } else if constexpr (std::is_same_v<Value, Object>) {
      return value.text();
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      std::string text = "\"";
      for (const char& c : std::string_view(value)) {
        bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
        text += plain ? std::string(1, c) : "\\u00" + hex({&c, 1});
      }
      return text + "\"";
    } else {
      std::string text;
      for (const auto& item : value) text += (text.empty() ? "" : ",") + encode(item);
      return "[" + text + "]";
    }
  }

  std::string fields_;
};

}  // namespace regwise
