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
    fields_.append(fields_.empty() ? "\"" : ",\"").append(key).append("\":");
    put(value);
    return *this;
  }

  std::string text() const { return "{" + fields_ + "}"; }

 private:
  template <class Value>
  void put(const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      fields_ += value ? "true" : "false";
    } else if constexpr (std::is_integral_v<Value>) {
      fields_ += std::to_string(value);
    } else if constexpr (std::is_same_v<Value, Object>) {
      fields_.append("{").append(value.fields_).append("}");
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      fields_ += '"';
      for (const char& c : std::string_view(value))
        if (c >= ' ' && c <= '~' && c != '"' && c != '\\') fields_ += c;
        else fields_ += "\\u00" + hex({&c, 1});
      fields_ += '"';
    } else {
      fields_ += '[';
      for (const auto& item : value) {
        if (fields_.back() != '[') fields_ += ',';
        put(item);
      }
      fields_ += ']';
    }
  }

  std::string fields_;
};

}  // namespace regwise
