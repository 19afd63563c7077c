/* wolfSSL's settings, and the generator that its algorithms share. */
#ifndef TLSCOST_WOLFSSL_PRIMITIVES_COMMON_H
#define TLSCOST_WOLFSSL_PRIMITIVES_COMMON_H

#if !defined(WOLFSSL_USER_SETTINGS)
#include <wolfssl/options.h>
#endif
#include <wolfssl/wolfcrypt/settings.h>

#include <wolfssl/wolfcrypt/ecc.h>
#include <wolfssl/wolfcrypt/error-crypt.h>
#include <wolfssl/wolfcrypt/random.h>

#include "../primitives.h"

/* NULL if it cannot be seeded, which the call that is given it then reports. */
static inline WC_RNG *generator(void) {
    static WC_RNG state;
    static int is_seeded;
    if (!is_seeded) is_seeded = wc_InitRng(&state) == 0;
    return is_seeded ? &state : NULL;
}

static inline int lacking_or(int error) {
    return error == NOT_COMPILED_IN ? DRIVER_LACKING : error;
}

#if defined(HAVE_ECC)
/* The index of a curve that the build has, or a negative number. */
static inline int curve_index(const char *name) {
    static const struct {
        const char *name;
        int id;
    } CURVES[] = {
        {"P-256", ECC_SECP256R1},
        {"P-384", ECC_SECP384R1},
        {"P-521", ECC_SECP521R1},
        {"P-192", ECC_SECP192R1},
        {"P-224", ECC_SECP224R1},
        {"secp160r1", ECC_SECP160R1},
        {"brainpoolP256r1", ECC_BRAINPOOLP256R1},
        {"brainpoolP384r1", ECC_BRAINPOOLP384R1},
        {"brainpoolP512r1", ECC_BRAINPOOLP512R1},
    };
    for (size_t i = 0; i < COUNT_OF(CURVES); i++) {
        int index = is_named(name, CURVES[i].name) ? wc_ecc_get_curve_idx(CURVES[i].id) : -1;
        if (index >= 0 && 8 * wc_ecc_get_curve_params(index)->size >= ECC_MIN_KEY_SZ) return index;
    }
    return -1;
}
#endif

#endif
