// The lines of a process's journal, in order. Whoever adds one may be making a launch, so the text
// is made and written later, by whoever asks for that.
#pragma once

#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "folder.h"

namespace regwise {

class Journal {
 public:
  using Line = std::function<Object()>;

  explicit Journal(Folder& folder) : folder_(folder) {}

  void add(Line line) {
    std::lock_guard lock(adding_);
    unwritten_.push_back(std::move(line));
  }

  void write() {
    std::lock_guard in_order(writing_);
    std::unique_lock lock(adding_);
    std::vector<Line> lines = std::exchange(unwritten_, {});
    lock.unlock();
    std::string text;
    for (const Line& line : lines) text.append(line().text()).push_back('\n');
    if (!text.empty()) folder_.log(text);
  }

 private:
  Folder& folder_;
  std::mutex adding_, writing_;
  std::vector<Line> unwritten_;
};

}  // namespace regwise
