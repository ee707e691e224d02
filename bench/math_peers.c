// SLEEF, glibc and the bare instructions on whole slices, for crates/wavelane-bench/src/math.rs.
// Lengths are multiples of 16. Vectors are the widest that the processor has.

#include <math.h>
#include <sleef.h>
#include <stddef.h>

#if defined(__AVX512F__)
#define LANES 16
#define WIDEST(name) Sleef_##name##16_avx512f
#define SQRT _mm512_sqrt_ps
#elif defined(__AVX2__)
#define LANES 8
#define WIDEST(name) Sleef_##name##8_avx2
#define SQRT _mm256_sqrt_ps
#elif defined(__aarch64__)
#define LANES 4
#define WIDEST(name) Sleef_##name##4_advsimd
#define SQRT vsqrtq_f32
#else
#error "the math benchmark needs AVX2 or NEON"
#endif

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

#define PEER(name, Type, result)                                                    \
    void name(const Type *x, const Type *y, Type *out, int *quotients, size_t count) { \
        for (size_t i = 0; i < count * sizeof(float) / sizeof(Type); i++)           \
            out[i] = result;                                                        \
    }

PEER(SLEEF_fmod, Vector, WIDEST(fmodf)(x[i], y[i]))
PEER(SLEEF_remainder, Vector, WIDEST(remainderf)(x[i], y[i]))
PEER(glibc_fmod, float, fmodf(x[i], y[i]))
PEER(glibc_remainder, float, remainderf(x[i], y[i]))
PEER(glibc_remquo, float, remquof(x[i], y[i], &quotients[i]))
PEER(hardware_div, Vector, x[i] / y[i])
PEER(hardware_sqrt, Vector, SQRT(x[i]))
