/* Key agreement, through PSA or through the `ecdh` and `dhm` modules, as this build's TLS does it. */
#include "primitives_common.h"

#if !defined(EXCHANGE_USES_PSA) && defined(MBEDTLS_ECDH_C)
#define WITH_ECDH
#include <mbedtls/ecdh.h>
#endif
#if defined(MBEDTLS_DHM_C) && !(defined(EXCHANGE_USES_PSA) && defined(PSA_WANT_ALG_FFDH))
#define WITH_DHM
#include <mbedtls/dhm.h>
#endif

/* That of ffdhe8192. */
enum { MOST_PUBLIC_BYTES = 1024 };

struct driver_share {
    int is_finite_field;
    unsigned char public_key[MOST_PUBLIC_BYTES], peer[MOST_PUBLIC_BYTES];
    size_t public_bytes, peer_bytes;
#if defined(EXCHANGE_USES_PSA)
    mbedtls_svc_key_id_t key;
#endif
#if defined(WITH_ECDH)
    mbedtls_ecdh_context ecdh;
#endif
#if defined(WITH_DHM)
    mbedtls_dhm_context dhm;
#endif
};

#if defined(EXCHANGE_USES_PSA)
#define CURVE(name, id, family, bits) {name, PSA_KEY_TYPE_ECC_KEY_PAIR(PSA_ECC_FAMILY_##family), bits}
#elif defined(WITH_ECDH)
#define CURVE(name, id, family, bits) {name, MBEDTLS_ECP_DP_##id, bits}
#else
#define CURVE(name, id, family, bits) {name, 0, bits}
#endif

static const struct curve {
    const char *name;
    int id;
    size_t bits;
} CURVES[] = {
    CURVE("X25519", CURVE25519, MONTGOMERY, 255),
    CURVE("X448", CURVE448, MONTGOMERY, 448),
    CURVE("P-192", SECP192R1, SECP_R1, 192),
    CURVE("P-224", SECP224R1, SECP_R1, 224),
    CURVE("P-256", SECP256R1, SECP_R1, 256),
    CURVE("P-384", SECP384R1, SECP_R1, 384),
    CURVE("P-521", SECP521R1, SECP_R1, 521),
    CURVE("brainpoolP256r1", BP256R1, BRAINPOOL_P_R1, 256),
    CURVE("brainpoolP384r1", BP384R1, BRAINPOOL_P_R1, 384),
    CURVE("brainpoolP512r1", BP512R1, BRAINPOOL_P_R1, 512),
};

#if defined(EXCHANGE_USES_PSA)
static psa_algorithm_t algorithm_of(const driver_share *share) {
    return share->is_finite_field ? PSA_ALG_FFDH : PSA_ALG_ECDH;
}

static int generate(driver_share *share, psa_key_type_t type, size_t bits) {
    psa_key_attributes_t attributes = PSA_KEY_ATTRIBUTES_INIT;
    psa_status_t status;
    psa_set_key_type(&attributes, type);
    psa_set_key_bits(&attributes, bits);
    psa_set_key_algorithm(&attributes, algorithm_of(share));
    psa_set_key_usage_flags(&attributes, PSA_KEY_USAGE_DERIVE);
    status = psa_generate_key(&attributes, &share->key);
    if (status) return status == PSA_ERROR_INVALID_ARGUMENT ? DRIVER_LACKING : lacking_or(status);
    return psa_export_public_key(share->key, share->public_key, MOST_PUBLIC_BYTES, &share->public_bytes);
}
#endif

static int new_on_curve(driver_share *share, const struct curve *curve) {
#if defined(EXCHANGE_USES_PSA)
    return generate(share, (psa_key_type_t)curve->id, curve->bits);
#elif defined(WITH_ECDH)
    unsigned char point[256];
    size_t length;
    int error = mbedtls_ecdh_setup(&share->ecdh, (mbedtls_ecp_group_id)curve->id);
    if (error == MBEDTLS_ERR_ECP_FEATURE_UNAVAILABLE) return DRIVER_LACKING;
    if (!error)
        error = mbedtls_ecdh_make_public(&share->ecdh, &length, point, sizeof point, random_bytes, NULL);
    /* TLS 1.2 has the point's length before it. */
    if (!error) memcpy(share->public_key, point + 1, share->public_bytes = length - 1);
    return error;
#else
    (void)share, (void)curve;
    return DRIVER_LACKING;
#endif
}

static int new_in_field(driver_share *share, size_t bits) {
#if defined(WITH_DHM)
    static const unsigned char P2048[] = MBEDTLS_DHM_RFC7919_FFDHE2048_P_BIN,
                               P3072[] = MBEDTLS_DHM_RFC7919_FFDHE3072_P_BIN,
                               P4096[] = MBEDTLS_DHM_RFC7919_FFDHE4096_P_BIN,
                               P6144[] = MBEDTLS_DHM_RFC7919_FFDHE6144_P_BIN,
                               P8192[] = MBEDTLS_DHM_RFC7919_FFDHE8192_P_BIN;
    const unsigned char *const primes[] = {P2048, P3072, P4096, NULL, P6144, NULL, P8192};
    mbedtls_mpi prime, generator;
    int error;
    share->public_bytes = bits / 8;
    if (share->public_bytes > MBEDTLS_MPI_MAX_SIZE) return DRIVER_LACKING;
    mbedtls_mpi_init(&prime);
    mbedtls_mpi_init(&generator);
    error = mbedtls_mpi_read_binary(&prime, primes[bits / 1024 - 2], share->public_bytes);
    if (!error) error = mbedtls_mpi_lset(&generator, 2);
    if (!error) error = mbedtls_dhm_set_group(&share->dhm, &prime, &generator);
    if (!error)
        error = mbedtls_dhm_make_public(&share->dhm, (int)share->public_bytes, share->public_key,
                                        share->public_bytes, random_bytes, NULL);
    mbedtls_mpi_free(&prime);
    mbedtls_mpi_free(&generator);
    return error;
#elif defined(EXCHANGE_USES_PSA)
    return generate(share, PSA_KEY_TYPE_DH_KEY_PAIR(PSA_DH_FAMILY_RFC7919), bits);
#else
    (void)share, (void)bits;
    return DRIVER_LACKING;
#endif
}

int driver_share_new(const char *name, driver_share **made) {
    driver_share *share = *made = calloc(1, sizeof *share);
    if (!share) return DRIVER_FAILED;
#if defined(WITH_ECDH)
    mbedtls_ecdh_init(&share->ecdh);
#endif
#if defined(WITH_DHM)
    mbedtls_dhm_init(&share->dhm);
#endif
    share->is_finite_field = begins_with(name, "ffdhe");
    if (share->is_finite_field) return new_in_field(share, (size_t)atoi(name + strlen("ffdhe")));
    for (size_t i = 0; i < COUNT_OF(CURVES); i++)
        if (is_named(name, CURVES[i].name)) return new_on_curve(share, &CURVES[i]);
    return DRIVER_LACKING;
}

static int set_peer(driver_share *share, struct driver_bytes peer) {
    if (peer.length > sizeof share->peer) return DRIVER_FAILED;
#if defined(WITH_DHM)
    if (share->is_finite_field) return mbedtls_dhm_read_public(&share->dhm, peer.data, peer.length);
#endif
#if defined(WITH_ECDH)
    if (peer.length > UCHAR_MAX) return DRIVER_FAILED;
    share->peer[0] = (unsigned char)peer.length;
    memcpy(share->peer + 1, peer.data, peer.length);
    return mbedtls_ecdh_read_public(&share->ecdh, share->peer, peer.length + 1);
#else
    memcpy(share->peer, peer.data, share->peer_bytes = peer.length);
    return 0;
#endif
}

static int agree(driver_share *share, unsigned char *secret, size_t *length) {
    size_t room = share->public_bytes;
#if defined(WITH_DHM)
    if (share->is_finite_field)
        return mbedtls_dhm_calc_secret(&share->dhm, secret, room, length, random_bytes, NULL);
#endif
#if defined(EXCHANGE_USES_PSA)
    return lacking_or(psa_raw_key_agreement(algorithm_of(share), share->key, share->peer,
                                            share->peer_bytes, secret, room, length));
#elif defined(WITH_ECDH)
    return mbedtls_ecdh_calc_secret(&share->ecdh, length, secret, room, random_bytes, NULL);
#else
    (void)room, (void)secret, (void)length;
    return DRIVER_LACKING;
#endif
}

int driver_share_do(driver_share *share, const struct key_call *call) {
    size_t length = 0;
    int error;
    if (call->operation == KEY_SET_PEER) return set_peer(share, call->input);
    if (call->room < share->public_bytes) return DRIVER_FAILED;
    switch (call->operation) {
    case KEY_PUBLIC:
        memcpy(call->output, share->public_key, share->public_bytes);
        return (int)share->public_bytes;
    case KEY_AGREE:
        error = agree(share, call->output, &length);
        return count_unless(error, length);
    default: return DRIVER_LACKING;
    }
}

int driver_share_free(driver_share *share) {
#if defined(EXCHANGE_USES_PSA)
    psa_destroy_key(share->key);
#endif
#if defined(WITH_ECDH)
    mbedtls_ecdh_free(&share->ecdh);
#endif
#if defined(WITH_DHM)
    mbedtls_dhm_free(&share->dhm);
#endif
    free(share);
    return 0;
}
