// The C++ peer. For each line "WORK SIZE" on standard input, it prints the seconds that took.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#define REQUIRE(condition)                                    \
  if (!(condition)) {                                         \
    std::fprintf(stderr, "%s does not hold\n", #condition);   \
    std::exit(1);                                             \
  }
#define HIP(call) REQUIRE((call) == hipSuccess)

typedef unsigned long long u64;

constexpr int BATCH = 200;
constexpr unsigned char VALUE = 0x42;
constexpr unsigned WORD = VALUE * 0x01010101u;

__global__ void add(u64* total, unsigned amount, u64 n) {
  if (threadIdx.x < n) atomicAdd(total, (u64)amount);
}

__global__ void count_wrong_chunks(const uint4* chunks, size_t n, u64* total) {
  u64 wrong = 0;
  const size_t stride = (size_t)gridDim.x * blockDim.x;
  for (size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) {
    uint4 chunk = chunks[i];
    wrong += chunk.x != WORD || chunk.y != WORD || chunk.z != WORD || chunk.w != WORD;
  }
  if (wrong) atomicAdd(total, wrong);
}

struct Buffer {
  unsigned char* bytes;
  Buffer(size_t size, int value) {
    HIP(hipMalloc(&bytes, size));
    HIP(hipMemset(bytes, value, size));
  }
  ~Buffer() { HIP(hipFree(bytes)); }
  u64* word() const { return reinterpret_cast<u64*>(bytes); }
  u64 read() const {
    u64 value;
    HIP(hipMemcpy(&value, bytes, sizeof value, hipMemcpyDeviceToHost));
    return value;
  }
};

static hipStream_t stream;

template <class Work> double once(Work work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <class Work> double median(size_t count, Work work) {
  std::vector<double> samples;
  while (samples.size() < count) {
    samples.push_back(once(work));
    HIP(hipStreamSynchronize(stream));
  }
  std::sort(samples.begin(), samples.end());
  return samples[count / 2];
}

template <class Call> double per_call(size_t batches, Call call) {
  return median(batches, [&] { for (int i = 0; i < BATCH; i++) call(i); }) / BATCH;
}

hipGraphNode_t add_memset(hipGraph_t graph, unsigned char* at, size_t width) {
  hipMemsetParams params = {};
  params.dst = at;
  params.value = VALUE;
  params.elementSize = params.height = 1;
  params.width = width;
  hipGraphNode_t node;
  HIP(hipGraphAddMemsetNode(&node, graph, nullptr, 0, &params));
  return node;
}

double time_check(size_t size) {
  Buffer buffer(size, VALUE), total(8, 0);
  int units;
  HIP(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
  return median(21, [&] {
    HIP(hipMemset(total.bytes, 0, 8));
    count_wrong_chunks<<<32 * units, 256>>>((const uint4*)buffer.bytes, size / 16, total.word());
    HIP(hipGetLastError());
    REQUIRE(total.read() == 0);
  });
}

double time_memset(size_t batches) {
  Buffer buffer(8, 0);
  double seconds = per_call(batches, [&](int) { HIP(hipMemsetAsync(buffer.bytes, VALUE, 8, stream)); });
  REQUIRE(buffer.read() == VALUE * 0x0101010101010101ull);
  return seconds;
}

double time_launch(size_t batches) {
  Buffer total(8, 0);
  double seconds = per_call(batches, [&](int) { add<<<1, 1, 0, stream>>>(total.word(), 1, 1); });
  REQUIRE(total.read() == batches * BATCH);
  return seconds;
}

template <size_t BYTES> double time_enable(size_t batches) {
  Buffer buffer(BYTES, 0);
  hipGraph_t graph;
  hipGraphExec_t exec;
  HIP(hipGraphCreate(&graph, 0));
  hipGraphNode_t node = add_memset(graph, buffer.bytes, BYTES);
  HIP(hipGraphInstantiateWithFlags(&exec, graph, 0));
  double seconds = per_call(batches, [&](int i) { HIP(hipGraphNodeSetEnabled(exec, node, i % 2 == 0)); });
  unsigned enabled;
  HIP(hipGraphNodeGetEnabled(exec, node, &enabled));
  REQUIRE(!enabled);
  HIP(hipGraphExecDestroy(exec));
  HIP(hipGraphDestroy(graph));
  return seconds;
}

template <bool EMPTY> double time_graph(size_t nodes) {
  Buffer buffer(nodes, 0);
  return once([&] {
    hipGraph_t graph;
    hipGraphExec_t exec;
    HIP(hipGraphCreate(&graph, 0));
    for (size_t i = 0; i < nodes; i++) {
      hipGraphNode_t node;
      if (!EMPTY) add_memset(graph, buffer.bytes + i, 1);
      else HIP(hipGraphAddEmptyNode(&node, graph, nullptr, 0));
    }
    HIP(hipGraphInstantiateWithFlags(&exec, graph, 0));
    HIP(hipGraphExecDestroy(exec));
    HIP(hipGraphDestroy(graph));
  });
}

int main() {
  const std::map<std::string, double (*)(size_t)> works = {
      {"check", time_check},
      {"memset", time_memset},
      {"launch", time_launch},
      {"enable", time_enable<8192>},
      {"enable_small", time_enable<8>},
      {"empty_nodes", time_graph<true>},
      {"memset_nodes", time_graph<false>},
  };
  HIP(hipStreamCreate(&stream));
  std::cout << "ready" << std::endl;
  std::string work;
  for (size_t size; std::cin >> work >> size;) std::cout << works.at(work)(size) << std::endl;
  HIP(hipStreamDestroy(stream));
}
