/* Follows a wolfSSL source tree's settings, so that those of a board run on this machine. */
#define TLSCOST_SOURCE_TREE

/* The ladder of messages needs the secrets, and the check of an address needs the certificate. */
#undef HAVE_SECRET_CALLBACK
#define HAVE_SECRET_CALLBACK
#undef WOLFSSL_ALWAYS_VERIFY_CB
#define WOLFSSL_ALWAYS_VERIFY_CB

/* Assembly for a microcontroller gives way to C. */
#undef WOLFSSL_ARMASM
#undef WOLFSSL_ARMASM_INLINE
#undef WOLFSSL_ARMASM_THUMB2
#undef TFM_ARM
#if defined(WOLFSSL_SP_ARM_CORTEX_M_ASM) || defined(WOLFSSL_SP_ARM_THUMB_ASM)
#undef WOLFSSL_SP_ASM
#undef WOLFSSL_SP_ARM_CORTEX_M_ASM
#undef WOLFSSL_SP_ARM_THUMB_ASM
#endif
#undef WOLFSSL_SP_ARM_CORTEX_M
#undef WOLFSSL_SP_ARM_THUMB

/* The board's operating system and network give way to this machine's. */
#undef FREERTOS
#undef FREERTOS_TCP
#undef THREADX
#undef HAVE_NETX
#undef WOLFSSL_CMSIS_RTOS
#undef WOLFSSL_CMSIS_RTOSv2
#undef WOLFSSL_LWIP

/* The board's clock and allocator do too. */
#undef USER_TIME
#undef USER_TICKS
#undef TIME_OVERRIDES
#undef XTIME
#undef XGMTIME
#undef XMALLOC_USER
#undef XMALLOC_OVERRIDE
#undef XMALLOC
#undef XREALLOC
#undef XFREE

/* So does its entropy. The library wants 0 for success, which is DRIVER_OK. */
#ifndef __ASSEMBLER__
#include <stddef.h>
int host_random(unsigned char *buffer, size_t size);
#endif
#if defined(CUSTOM_RAND_GENERATE_BLOCK)
#undef CUSTOM_RAND_GENERATE_BLOCK
#define CUSTOM_RAND_GENERATE_BLOCK host_random
#elif defined(CUSTOM_RAND_GENERATE) || defined(CUSTOM_RAND_GENERATE_SEED) || \
    defined(CUSTOM_RAND_GENERATE_SEED_OS) || defined(NO_DEV_RANDOM) || defined(WC_RNG_SEED_CB) || \
    defined(NO_FILESYSTEM)
#undef CUSTOM_RAND_GENERATE
#undef CUSTOM_RAND_GENERATE_SEED
#undef CUSTOM_RAND_GENERATE_SEED_OS
#undef WC_RNG_SEED_CB
#define CUSTOM_RAND_GENERATE_SEED host_random
#endif
