// The count of every kernel's launches, shapes and GPU time, and the choice of launches to
// snapshot.
//
// Whether a kernel matters is not known before it has run, so its first launch is always chosen.
// Later ones are, at widening intervals (2, 6, 22, 86, ...), while it holds 0.5% of the GPU time.
// Those intervals are counted apart for each block shape and each doubling of the grid.
#pragma once

#include <map>
#include <memory_resource>
#include <mutex>
#include <set>
#include <unordered_map>
#include <utility>

#include "arguments.h"
#include "journal.h"

namespace regwise {

struct Kernel;

// A kernel's launches of one shape.
struct Tally {
  Kernel* kernel;
  Shape shape;
  unsigned id;
  Word* launches_of_this_size;
  bool logged = false;
  Word launches = 0, nanoseconds = 0;  // not yet in the journal
  Arguments arguments{};
};

struct Kernel {
  unsigned id;
  std::string name;
  bool wanted;  // false when no snapshot of it would be of use
  std::map<Shape, Tally> tallies{};
  std::map<std::tuple<Dimensions, unsigned, int>, Word> launches_by_size{};
  std::set<Shape> demands{};  // its shapes, less what does not decide whether a variant can launch
  std::set<std::string> obstacles{};
  Word launches = 0, timed_launches = 0, nanoseconds = 0, largest_sampled = 0;
  double expected_time = 0;  // once all its launches so far have ended
  unsigned samples = 0;
};

struct Ticket {
  Tally* tally = nullptr;
  Word ordinal = 0;  // among the kernel's launches, from 1
  bool sampled = false;
  bool first = false;      // the kernel has no snapshot yet
  bool new_shape = false;  // the driver has yet to take a launch like this
};

// A launch that has ended.
struct Run {
  uint32_t correlation;
  const char* name;
  Shape shape;
  Word nanoseconds;
};

class Ledger {
 public:
  explicit Ledger(Folder& folder) : journal_(folder) {}

  // `facts` tell apart kernels of one name, and go into the journal.
  Kernel* kernel(const std::string& name, Object facts, bool wanted) {
    std::lock_guard lock(mutex_);
    return find_or_add(name, std::move(facts), wanted);
  }

  // Every launch comes through here, so one of a known shape allocates and writes nothing.
  Ticket admit(Kernel* kernel, const Launch& launch, const Layout& layout, uint32_t correlation) {
    std::lock_guard lock(mutex_);
    Ticket ticket{tally(kernel, launch.shape)};
    ticket.new_shape = !ticket.tally->logged;
    ticket.tally->arguments.add(launch, layout);
    if (launch.shape.graph) return ticket;  // being captured: nothing runs now
    in_flight_[correlation] = ticket.tally;
    ticket.ordinal = ++kernel->launches;
    ticket.first = kernel->samples == 0;
    reckon(*kernel);
    ticket.sampled = kernel->wanted && is_due(*ticket.tally);
    return ticket;
  }

  // A shape is logged only once the driver has taken it: a plan need not launch what never could.
  // One that limits the plans is written at once, in case the program ends abruptly.
  void settle(const Ticket& ticket, uint32_t correlation, bool launched) {
    if (launched && !ticket.new_shape) return;
    std::unique_lock lock(mutex_);
    if (!launched) return void(in_flight_.erase(correlation));
    log_shape(*ticket.tally);
    Shape demand = ticket.tally->shape;
    if (!demand.cooperative) demand.grid = {};
    if (!ticket.tally->kernel->demands.insert(demand).second) return;
    lock.unlock();
    write_journal();
  }

  void count_sample(const Tally& tally) {
    std::lock_guard lock(mutex_);
    ++tally.kernel->samples;
    tally.kernel->largest_sampled = std::max(tally.kernel->largest_sampled, threads(tally.shape));
  }

  void note(Kernel& kernel, const std::string& obstacle, bool give_up) {
    std::unique_lock lock(mutex_);
    if (give_up) kernel.wanted = false;
    if (!kernel.obstacles.insert(obstacle).second) return;
    log(Object().set("type", "obstacle").set("kernel", kernel.id).set("reason", obstacle));
    lock.unlock();
    write_journal();
  }

  // Launches go on meanwhile, so the lock is held for one run at a time.
  void add_times(const std::vector<Run>& runs) {
    std::vector<Tally*> timed;
    for (const Run& run : runs) {
      std::lock_guard lock(mutex_);
      Tally& tally = tally_of(run);
      log_shape(tally);
      if (tally.launches++ == 0) timed.push_back(&tally);
      tally.nanoseconds += run.nanoseconds;
      Kernel& kernel = *tally.kernel;
      kernel.nanoseconds += run.nanoseconds;
      kernel.timed_launches++;
      kernel.launches += run.shape.graph;
      reckon(kernel);
    }
    for (Tally* tally : timed) log_time(*tally);
    write_journal();
  }

  void write_journal() { journal_.write(); }

 private:
  static constexpr unsigned kSamples = 8;
  static constexpr double kShareThatMatters = 0.005;

  static Word threads(const Shape& shape) { return volume(shape.grid) * volume(shape.block); }

  bool is_due(const Tally& tally) {
    Word count = ++*tally.launches_of_this_size, due = 1;
    while (due < count) due = 4 * due - 2;
    if (count != due) return false;
    const Kernel& kernel = *tally.kernel;
    // A much larger launch may matter though the small ones before it did not.
    if (threads(tally.shape) >= 2 * kernel.largest_sampled) return kernel.samples < 2 * kSamples;
    return kernel.samples < kSamples && kernel.expected_time >= kShareThatMatters * expected_time_;
  }

  void reckon(Kernel& kernel) {
    if (!kernel.timed_launches) return;
    double expected = 1.0 * kernel.nanoseconds / kernel.timed_launches * kernel.launches;
    expected_time_ += expected - std::exchange(kernel.expected_time, expected);
  }

  // A kernel that no launch call announced ran as part of a graph, or by a call that is not known.
  Tally& tally_of(const Run& run) {
    if (auto announced = in_flight_.extract(run.correlation); announced && !run.shape.graph)
      return *announced.mapped();
    auto named = by_name_.find(run.name);
    Kernel* kernel = named != by_name_.end() ? named->second : find_or_add(run.name, {}, false);
    return *tally(kernel, run.shape);
  }

  Kernel* find_or_add(const std::string& name, Object facts, bool wanted) {
    facts.set("type", "kernel").set("name", name);
    auto [at, added] =
        kernels_.try_emplace(facts.text(), Kernel{unsigned(kernels_.size()), name, wanted});
    if (added) log(facts.set("id", at->second.id));
    return by_name_[at->second.name] = &at->second;
  }

  Tally* tally(Kernel* kernel, const Shape& shape) {
    if (auto known = kernel->tallies.find(shape); known != kernel->tallies.end())
      return &known->second;
    int doublings = 64 - __builtin_clzll(volume(shape.grid) | 1);
    Word* of_this_size = &kernel->launches_by_size[{shape.block, shape.shared_bytes, doublings}];
    Tally fresh{kernel, shape, shapes_++, of_this_size};
    return &kernel->tallies.emplace(shape, fresh).first->second;
  }

  void log_shape(Tally& tally) {
    if (std::exchange(tally.logged, true)) return;
    journal_.add([&tally] {
      const Shape& s = tally.shape;
      Object shape, line;
      shape.set("grid", s.grid).set("block", s.block).set("shared_bytes", s.shared_bytes);
      shape.set("cooperative", s.cooperative).set("graph", s.graph);
      if (volume(s.cluster)) shape.set("cluster", s.cluster);
      line.set("type", "shape").set("id", tally.id).set("kernel", tally.kernel->id);
      return line.set("shape", shape);
    });
  }

  void log_time(Tally& tally) {
    std::lock_guard lock(mutex_);
    journal_.add([id = tally.id, launches = std::exchange(tally.launches, 0),
                  nanoseconds = std::exchange(tally.nanoseconds, 0),
                  arguments = tally.arguments.if_changed()] {
      Object line;
      line.set("type", "time").set("shape", id).set("launches", launches);
      if (arguments) arguments->describe(line);
      return line.set("nanoseconds", nanoseconds);
    });
  }

  void log(const Object& line) {
    journal_.add([line] { return line; });
  }

  Journal journal_;
  std::mutex mutex_;
  std::map<std::string, Kernel> kernels_;
  std::unordered_map<std::string_view, Kernel*> by_name_;
  std::pmr::unsynchronized_pool_resource pool_;
  std::pmr::unordered_map<uint32_t, Tally*> in_flight_{&pool_};
  unsigned shapes_ = 0;
  double expected_time_ = 0;
};

}  // namespace regwise
