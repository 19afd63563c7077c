/* Which of its interfaces this build of Mbed TLS goes through in TLS, and a source of random bytes. */
#ifndef TLSCOST_MBEDTLS_PRIMITIVES_COMMON_H
#define TLSCOST_MBEDTLS_PRIMITIVES_COMMON_H

#include <mbedtls/version.h>

#include "../primitives.h"

/* Records and the transcript go through PSA in version 4, and in 3 if the build asks for it. */
#if MBEDTLS_VERSION_MAJOR >= 4 || (MBEDTLS_VERSION_MAJOR == 3 && defined(MBEDTLS_USE_PSA_CRYPTO))
#define RECORDS_USE_PSA
#endif
/* The key exchange of TLS 1.3 always does. */
#if defined(RECORDS_USE_PSA) || defined(MBEDTLS_SSL_PROTO_TLS1_3)
#define EXCHANGE_USES_PSA
#include <psa/crypto.h>

static inline int lacking_or(psa_status_t status) {
    return status == PSA_ERROR_NOT_SUPPORTED ? DRIVER_LACKING : (int)status;
}
#endif

#if MBEDTLS_VERSION_MAJOR < 4
#include <mbedtls/ctr_drbg.h>

static inline int from_host(void *unused, unsigned char *buffer, size_t size) {
    (void)unused;
    return host_random(buffer, size);
}

/* The generator that an application gives to TLS, where the build has it. */
static inline int random_bytes(void *unused, unsigned char *buffer, size_t size) {
#if defined(MBEDTLS_CTR_DRBG_C)
    static mbedtls_ctr_drbg_context generator;
    static int is_seeded;
    if (!is_seeded) {
        int error;
        mbedtls_ctr_drbg_init(&generator);
        error = mbedtls_ctr_drbg_seed(&generator, from_host, unused, NULL, 0);
        if (error) return error;
        is_seeded = 1;
    }
    return mbedtls_ctr_drbg_random(&generator, buffer, size);
#else
    return from_host(unused, buffer, size);
#endif
}
#endif

#endif
