// What the example `pixel_speed` is held against: a device copy, and CUDA's fmodf on like operands.
#include <bit>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

constexpr size_t COUNT = 4 * 7680 * 4320;

__global__ void remainders(const float4 *x, const float4 *y, float4 *out) {
    const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    const float4 a = x[at], b = y[at];
    out[at] = {fmodf(a.x, b.x), fmodf(a.y, b.y), fmodf(a.z, b.z), fmodf(a.w, b.w)};
}

static float4 *filled(auto value) {
    std::vector<float> some(COUNT / 64);
    for (float &it : some) it = value();
    float *all;
    cudaMalloc(&all, 4 * COUNT);
    for (size_t at = 0; at < COUNT; at += some.size())
        cudaMemcpy(all + at, some.data(), 4 * some.size(), cudaMemcpyHostToDevice);
    return reinterpret_cast<float4 *>(all);
}

static void report(const char *name, size_t bytes, auto run) {
    run();
    cudaDeviceSynchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < 100; round++) run();
    if (cudaDeviceSynchronize() || cudaGetLastError()) abort();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    printf("%-32s %6.0f GB/s\n", name, 100 * bytes / time.count() / 1e9);
}

int main() {
    std::mt19937 random;
    auto between = [&](float low, float high) {
        return filled([&] { return std::uniform_real_distribution<float>(low, high)(random); });
    };
    auto any = [&] { return filled([&] { return std::bit_cast<float>(unsigned(random())); }); };
    float4 *x = between(0, 1000), *y = between(1, 10), *p = any(), *q = any(), *out = any();
    report("device copy, 150 MB in all", 150e6, [&] { cudaMemcpyAsync(out, p, 75e6, cudaMemcpyDeviceToDevice); });
    report("device copy, 1 GB in all", 8 * COUNT, [&] { cudaMemcpyAsync(out, p, 4 * COUNT, cudaMemcpyDeviceToDevice); });
    report("fmodf, usual", 12 * COUNT, [&] { remainders<<<COUNT / 512, 128>>>(x, y, out); });
    report("fmodf, any bits", 12 * COUNT, [&] { remainders<<<COUNT / 512, 128>>>(p, q, out); });
}
