// This process's way into the recording. Journal lines are appended whole and files appear by
// renaming, so a program killed at any moment leaves only finished things under their real names.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <tuple>

#include "digest.h"
#include "driver.h"
#include "json.h"

namespace regwise {

inline std::string name_of(Digest digest) {
  return hex({reinterpret_cast<const char*>(&digest), sizeof digest});
}

class Folder {
 public:
  Folder(std::string root, Word size_limit) : root_(std::move(root)), size_limit_(size_limit) {
    own_ = root_ + "/processes/" + std::to_string(getpid()) + "-XXXXXX";
    if (!mkdtemp(own_.data())) fail();
    // Every process of the program draws on one limit, through a counter that all of them map.
    int counter = open((root_ + "/used").c_str(), O_RDWR | O_CLOEXEC);
    void* page = mmap(nullptr, sizeof *used_, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
    close(counter);
    if (page == MAP_FAILED) fail();
    used_ = static_cast<std::atomic<Word>*>(page);
  }

  // The journal is opened for each write: programs close descriptors that they do not know.
  void log(const std::string& lines) {
    std::lock_guard lock(journal_);
    write_file(own_ + "/journal.jsonl", lines, O_APPEND);
  }

  void log(const Object& line) { log(line.text() + "\n"); }

  bool holds(const std::string& name) const {
    return access((root_ + "/" + name).c_str(), F_OK) == 0;
  }

  void put(const std::string& name, std::string_view bytes) { publish(root_ + "/" + name, bytes); }

  void put_snapshot(const Object& snapshot) {
    publish(own_ + "/snapshot-" + std::to_string(++serial_) + ".json", snapshot.text());
  }

  // Claims room for `bytes` more, unless that would fill more than `part` of the limit.
  bool claim(Word bytes, double part) {
    if (bytes == 0 || used_->fetch_add(bytes) + bytes <= size_limit_ * part) return true;
    used_->fetch_sub(bytes);
    return false;
  }

 private:
  [[noreturn]] static void fail() {
    throw Obstacle(std::string("the recording could not be written: ") + std::strerror(errno));
  }

  static bool write_file(const std::string& path, std::string_view bytes, int mode) {
    int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0600);
    if (file < 0) return false;
    off_t end = lseek(file, 0, SEEK_END);
    while (!bytes.empty()) {
      ssize_t written = write(file, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) break;
      if (written > 0) bytes.remove_prefix(written);
    }
    // Half a line, left by a full disk, would spoil the lines that follow once there is room.
    if (!bytes.empty()) std::ignore = ftruncate(file, end);
    return close(file) == 0 && bytes.empty();
  }

  void publish(const std::string& path, std::string_view bytes) {
    std::string draft = own_ + "/" + std::to_string(++serial_) + ".part";
    if (write_file(draft, bytes, O_TRUNC) && rename(draft.c_str(), path.c_str()) == 0) return;
    int cause = errno;
    unlink(draft.c_str());
    errno = cause;
    fail();
  }

  const std::string root_;
  const Word size_limit_;
  std::string own_;
  std::atomic<Word>* used_;
  std::atomic<unsigned> serial_{0};
  std::mutex journal_;
};

}  // namespace regwise
