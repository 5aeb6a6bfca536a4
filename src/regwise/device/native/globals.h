// The `__device__` and `__constant__` variables of a kernel's module. The driver cannot list them,
// so their names are read from each cubin that it loads, which CUPTI shows unpacked and compiled.
#pragma once

#include <elf.h>

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "images.h"

namespace regwise {

class Globals {
 public:
  void read(const char* cubin, size_t size) {
    if (size < sizeof(Elf64_Ehdr) || std::memcmp(cubin, ELFMAG, SELFMAG)) return;
    auto header = read_at<Elf64_Ehdr>(cubin, 0);
    if (header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr) > size) return;
    auto section = [&](size_t i) {
      return read_at<Elf64_Shdr>(cubin, header.e_shoff + i * sizeof(Elf64_Shdr));
    };
    const char* section_names = cubin + section(header.e_shstrndx).sh_offset;
    Symbols symbols;
    for (size_t i = 0; i < header.e_shnum; ++i) {
      Elf64_Shdr table = section(i);
      if (table.sh_type != SHT_SYMTAB) continue;
      for (size_t at = 0; at < table.sh_size; at += sizeof(Elf64_Sym)) {
        auto symbol = read_at<Elf64_Sym>(cubin, table.sh_offset + at);
        if (!symbol.st_size || symbol.st_shndx >= header.e_shnum) continue;
        const char* name = cubin + section(table.sh_link).sh_offset + symbol.st_name;
        std::string_view home = section_names + section(symbol.st_shndx).sh_name;
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) symbols.functions.insert(name);
        else if (home == ".nv.global" || home == ".nv.global.init" || home == ".nv.constant3")
          symbols.variables.insert(name);
      }
    }
    std::lock_guard lock(mutex_);
    if (!symbols.variables.empty()) cubins_.push_back(std::move(symbols));
  }

  // Several cubins may define a kernel of this name; the module says which variables are its own.
  std::map<std::string, Span> of(CUmodule module, const std::string& kernel) {
    std::set<std::string> names;
    std::unique_lock lock(mutex_);
    for (const Symbols& symbols : cubins_)
      if (symbols.functions.count(kernel))
        names.insert(symbols.variables.begin(), symbols.variables.end());
    lock.unlock();
    std::map<std::string, Span> found;
    for (const std::string& name : names) {
      CUdeviceptr address;
      size_t size;
      if (WORKS(cuModuleGetGlobal, &address, &size, module, name.c_str()))
        found[name] = {address, size};
    }
    return found;
  }

 private:
  struct Symbols {
    std::set<std::string> functions, variables;
  };

  std::mutex mutex_;
  std::vector<Symbols> cubins_;
};

}  // namespace regwise
