/* Stands in for the one header of CMSIS-Core that CMSIS-DSP needs, so that it gets the core's instructions. */
#ifndef CMSIS_COMPILER_H
#define CMSIS_COMPILER_H

#include <stdint.h>

#define __ASM __asm__
#define __ALIGNED(bytes) __attribute__((aligned(bytes)))
#define __WEAK __attribute__((weak))
#define __STATIC_INLINE static inline
#define __STATIC_FORCEINLINE static inline __attribute__((always_inline))

__STATIC_FORCEINLINE uint8_t __CLZ(uint32_t x) { return x ? __builtin_clz(x) : 32; }
__STATIC_FORCEINLINE uint32_t __ROR(uint32_t x, uint32_t n) { return x >> (n & 31) | x << (-n & 31); }

#ifdef __ARM_FEATURE_DSP
#include <arm_acle.h>

#define __SSAT __ssat
#define __USAT __usat
#define __QADD __qadd
#define __QADD8 __qadd8
#define __QADD16 __qadd16
#define __QSUB __qsub
#define __QSUB8 __qsub8
#define __QSUB16 __qsub16
#define __QASX __qasx
#define __QSAX __qsax
#define __SHADD16 __shadd16
#define __SHSUB16 __shsub16
#define __SHASX __shasx
#define __SHSAX __shsax
#define __SMLAD __smlad
#define __SMLADX __smladx
#define __SMLALD __smlald
#define __SMLALDX __smlaldx
#define __SMLSDX __smlsdx
#define __SMUAD __smuad
#define __SMUADX __smuadx
#define __SMUSD __smusd
#define __SMUSDX __smusdx
#define __SXTB16 __sxtb16
#define __SMMLA(a, b, sum) ((int32_t)((int64_t)(a) * (b) >> 32) + (sum))

/* Clang finds the packing instructions by itself; GCC has to be told. */
#ifdef __clang__
#define __PKHBT(low, high, n) (((uint32_t)(low) & 0xFFFFu) | ((uint32_t)(high) << (n) & 0xFFFF0000u))
#define __PKHTB(high, low, n) (((uint32_t)(high) & 0xFFFF0000u) | ((uint32_t)((int32_t)(low) >> (n)) & 0xFFFFu))
#else
#define PACK(text, a, b, n) \
    __extension__({ uint32_t r_; __asm__(text : "=r"(r_) : "r"((uint32_t)(a)), "r"((uint32_t)(b)), "I"(n)); r_; })
#define __PKHBT(low, high, n) PACK("pkhbt %0, %1, %2, lsl %3", low, high, n)
#define __PKHTB(high, low, n) ((n) ? PACK("pkhtb %0, %1, %2, asr %3", high, low, n) : __PKHBT(low, high, 0))
#endif

#else
__STATIC_FORCEINLINE int32_t clamp_to(int32_t x, int32_t low, int32_t high)
{
    return x > high ? high : x < low ? low : x;
}
#define __SSAT(x, bits) clamp_to(x, -(int32_t)((1u << ((bits) - 1)) - 1) - 1, (int32_t)((1u << ((bits) - 1)) - 1))
#define __USAT(x, bits) ((uint32_t)clamp_to(x, 0, (int32_t)((1u << (bits)) - 1)))
#endif

#endif
