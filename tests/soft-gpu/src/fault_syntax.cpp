// Reads SOFT_GPU_FAULT. The simulator's ffi/sim/faults.ts reads the same syntax.
#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "config.h"

namespace {

const std::map<std::string, std::pair<Fault::Kind, std::set<std::string>>> kKinds = {
    {"drop", {Fault::Drop, {"op", "xcd", "device", "every", "at", "width", "kernels", "chance", "seed"}}},
    {"flip", {Fault::Flip, {"op", "xcd", "device", "every", "at", "width", "kernels", "chance", "seed", "bit"}}},
    {"late", {Fault::Late, {"xcd", "device", "every", "at", "width", "kernels", "chance", "seed"}}},
    {"stuck", {Fault::Stuck, {"device", "at", "bit", "value"}}},
    {"alias", {Fault::Alias, {"device", "at", "to"}}},
    {"stale", {Fault::Stale, {"every"}}},
};

const std::map<std::string, Fault::Op> kOps = {{"store", Fault::Store},
                                               {"load", Fault::Load},
                                               {"atomic", Fault::Atomic},
                                               {"upload", Fault::Upload},
                                               {"download", Fault::Download}};

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);)
    if (!part.empty()) parts.push_back(part);
  return parts;
}

// Cuts at the first separator; the second half is empty when there is none.
std::pair<std::string, std::string> cut(const std::string& text, char separator) {
  size_t at = text.find(separator);
  return {text.substr(0, at), at == std::string::npos ? "" : text.substr(at + 1)};
}

void applySetting(Fault& fault, const std::string& key, const std::string& value, u32 devices, u32 xcds) {
  std::string what = "SOFT_GPU_FAULT: " + key;
  auto require = [&](bool condition, const char* allowed) {
    if (!condition) die("%s must be %s, not '%s'", what.c_str(), allowed, value.c_str());
  };
  if (key == "xcd") fault.xcd = parseNumber(what, value, 0, xcds - 1);
  if (key == "device") fault.device = parseNumber(what, value, 0, std::max(devices, 1u) - 1);
  if (key == "every") fault.every = parseNumber(what, value, 1, UINT32_MAX);
  if (key == "seed") fault.seed = parseNumber(what, value, 0, UINT32_MAX);
  if (key == "bit") fault.bit = parseNumber(what, value, 0, 7);
  if (key == "value") fault.value = parseNumber(what, value, 0, 1);
  if (key == "at" || key == "to") {
    u64 offset = *((key == "at" ? fault.at : fault.to) = parseNumber(what, value, 0, 1ull << 40));
    require(fault.kind != Fault::Alias || offset % kLineBytes == 0, "a multiple of 128");
  }
  if (key == "chance") {
    char* end;
    fault.chance = strtod(value.c_str(), &end);
    require(!*end && fault.chance > 0 && fault.chance <= 1, "above 0 and at most 1");
  }
  if (key == "op") {
    require(kOps.contains(value), "store, load, atomic, upload or download");
    fault.op = kOps.at(value);
  }
  if (key == "width" && value != "any") {
    fault.width = parseNumber(what, value, 1, 16);
    require(*fault.width <= 2 || *fault.width % 4 == 0, "1, 2, 4, 8, 12, 16 or any");
  }
  if (key == "kernels") {
    require(value == "user" || value == "blit" || value == "all", "user, blit or all");
    fault.userKernels = value != "blit";
    fault.blitKernels = value != "user";
  }
}

Fault parseFault(const std::string& text, u32 devices, u32 xcds) {
  auto [name, settings] = cut(text, ':');
  auto require = [&](bool condition, const std::string& problem) {
    if (!condition) die("SOFT_GPU_FAULT: in '%s', %s", text.c_str(), problem.c_str());
  };
  require(name != "overrun", "only the simulator has this kind, since memsets here are HIP's own kernels");
  require(kKinds.contains(name), "the kind must be drop, flip, late, stuck, alias or stale");
  const auto& [kind, allowed] = kKinds.at(name);
  Fault fault;
  fault.kind = kind;
  std::set<std::string> given;
  for (const std::string& setting : split(settings, ',')) {
    auto [key, value] = cut(setting, '=');
    require(allowed.contains(key), key + " is not a setting of " + name);
    applySetting(fault, key, value, devices, xcds);
    given.insert(key);
  }
  if (!given.contains("width") && fault.op <= Fault::Load) fault.width = 1;
  for (const char* key : {"xcd", "width", "kernels"})
    require(fault.op < Fault::Upload || !given.contains(key), std::string("the copy engine has no ") + key);
  require(!fault.at || !given.contains("every"), "at and every exclude each other");
  require(kind != Fault::Stuck || fault.at, "stuck needs at");
  require(kind != Fault::Alias || (fault.at && fault.to && fault.at != fault.to), "alias needs at and another to");
  return fault;
}

}  // namespace

std::vector<Fault> parseFaults(const std::string& text, u32 devices, u32 xcds) {
  std::string plain;
  for (u8 letter : text)
    if (!isspace(letter)) plain += tolower(letter);
  std::vector<Fault> faults;
  for (const std::string& part : split(plain, ';')) faults.push_back(parseFault(part, devices, xcds));
  return faults;
}
