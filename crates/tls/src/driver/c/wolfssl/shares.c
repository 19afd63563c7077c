/* wolfCrypt's key agreement and key encapsulation. Each family is one function for all its work. */
#include "primitives_common.h"

#include <wolfssl/version.h>
#include <wolfssl/wolfcrypt/curve25519.h>
#include <wolfssl/wolfcrypt/curve448.h>
#include <wolfssl/wolfcrypt/dh.h>
#if defined(WOLFSSL_HAVE_MLKEM)
#if LIBWOLFSSL_VERSION_HEX < 0x05009000
#include <wolfssl/wolfcrypt/mlkem.h>
#endif
#include <wolfssl/wolfcrypt/wc_mlkem.h>
#endif

/* Beside the operations of primitives.h. */
enum { MAKE = -1, FREE = -2 };
/* That of ML-KEM-1024. */
enum { MOST_PUBLIC_BYTES = 1568 };

struct driver_share {
    int (*work)(driver_share *share, const struct key_call *call);
    /* The library's number for the curve, the group or the set of parameters. */
    int id;
    byte public_key[MOST_PUBLIC_BYTES];
    word32 public_bytes;
    /* The family's own type. */
    void *keys;
};

static inline void *keys_of(driver_share *share, size_t size) {
    return share->keys ? share->keys : (share->keys = calloc(1, size));
}

#if defined(HAVE_ECC) && defined(HAVE_ECC_DHE)
/*
 * With FP_ECC the library builds a table for each point that it meets twice. A real peer's point is
 * always new, so ours must never be found in that cache. The cache is filled with points that do not
 * come again, after which each new one replaces the last, and the peer's point takes turns with its
 * negative, which gives the same secret.
 */
#if defined(FP_ECC)
#if !defined(FP_ENTRIES)
#define FP_ENTRIES 15
#endif

static int fill_cache(ecc_key *own, int curve) {
    static int filled;
    int error = 0;
    for (; !error && filled < FP_ENTRIES; filled++) {
        byte secret[MAX_ECC_BYTES];
        word32 length = sizeof secret;
        ecc_key other;
        if ((error = wc_ecc_init(&other))) break;
        error = wc_ecc_make_key_ex(generator(), 0, &other, curve);
        if (!error) error = wc_ecc_shared_secret(own, &other, secret, &length);
        wc_ecc_free(&other);
    }
    return error;
}

static int import_negative(struct driver_bytes point, ecc_key *key, int curve) {
    const char *prime = wc_ecc_get_curve_params(wc_ecc_get_curve_idx(curve))->prime;
    byte negative[1 + 2 * MAX_ECC_BYTES];
    size_t digits = strlen(prime);
    int borrow = 0;
    if (point.length > sizeof negative) return BUFFER_E;
    memcpy(negative, point.data, point.length);
    for (size_t i = point.length - 1; i > point.length / 2; i--) {
        char pair[3] = {'0', '0', 0};
        int difference;
        for (int place = 1; place >= 0 && digits; place--) pair[place] = prime[--digits];
        difference = (int)strtol(pair, NULL, 16) - negative[i] - borrow;
        borrow = difference < 0;
        negative[i] = (byte)difference;
    }
    return wc_ecc_import_x963_ex(negative, (word32)point.length, key, curve);
}
#endif

static int on_curve(driver_share *share, const struct key_call *call) {
    /* Ours, the peer's and its negative. */
    ecc_key *keys = keys_of(share, 3 * sizeof *keys), *peer = keys + 1;
    word32 length = (word32)call->room;
    int error = 0;
    if (!keys) return MEMORY_E;
    switch (call->operation) {
    case MAKE:
        for (int i = 0; i < 3 && !error; i++) error = wc_ecc_init(&keys[i]);
        if (!error) error = wc_ecc_make_key_ex(generator(), 0, keys, share->id);
#if defined(ECC_TIMING_RESISTANT)
        if (!error) error = wc_ecc_set_rng(keys, generator());
#endif
        return error ? error : wc_ecc_export_x963(keys, share->public_key, &share->public_bytes);
    case KEY_SET_PEER:
#if defined(FP_ECC)
        error = fill_cache(keys, share->id);
        if (!error) error = import_negative(call->input, keys + 2, share->id);
#endif
        return error ? error : wc_ecc_import_x963_ex(call->input.data, (word32)call->input.length, peer, share->id);
    case KEY_AGREE: {
#if defined(FP_ECC)
        static int turn;
        peer += turn ^= 1;
#endif
        error = wc_ecc_shared_secret(keys, peer, call->output, &length);
        return count_unless(error, length);
    }
    case FREE:
        for (int i = 0; i < 3; i++) wc_ecc_free(&keys[i]);
        return 0;
    default: return DRIVER_LACKING;
    }
}
#endif

/* X25519 and X448 differ in their names alone. */
#define MONTGOMERY(function, curve, bytes, order)                                                  \
    static int function(driver_share *share, const struct key_call *call) {                        \
        curve##_key *keys = keys_of(share, 2 * sizeof *keys);                                      \
        word32 length = (word32)call->room;                                                        \
        int error;                                                                                 \
        if (!keys) return MEMORY_E;                                                                \
        switch (call->operation) {                                                                 \
        case MAKE:                                                                                 \
            error = wc_##curve##_init(keys);                                                       \
            if (!error) error = wc_##curve##_init(keys + 1);                                       \
            if (!error) error = wc_##curve##_make_key(generator(), bytes, keys);                   \
            if (error) return error;                                                               \
            return wc_##curve##_export_public_ex(keys, share->public_key, &share->public_bytes, order); \
        case KEY_SET_PEER:                                                                         \
            return wc_##curve##_import_public_ex(call->input.data, (word32)call->input.length,     \
                                                 keys + 1, order);                                 \
        case KEY_AGREE:                                                                            \
            error = wc_##curve##_shared_secret_ex(keys, keys + 1, call->output, &length, order);   \
            return count_unless(error, length);                                                    \
        case FREE: wc_##curve##_free(keys), wc_##curve##_free(keys + 1); return 0;                 \
        default: return DRIVER_LACKING;                                                            \
        }                                                                                          \
    }

#if defined(HAVE_CURVE25519)
MONTGOMERY(on_x25519, curve25519, CURVE25519_KEYSIZE, EC25519_LITTLE_ENDIAN)
#endif
#if defined(HAVE_CURVE448)
MONTGOMERY(on_x448, curve448, CURVE448_KEY_SIZE, EC448_LITTLE_ENDIAN)
#endif

#if !defined(NO_DH) && defined(HAVE_FFDHE)
#define WITH_FFDHE

static int in_field(driver_share *share, const struct key_call *call) {
    struct {
        DhKey group;
        byte secret[1024], peer[1024];
        word32 secret_bytes, peer_bytes;
    } *keys = keys_of(share, sizeof *keys);
    word32 length = (word32)call->room, full = 0;
    int error;
    if (!keys) return MEMORY_E;
    switch (call->operation) {
    case MAKE:
        if ((error = wc_InitDhKey(&keys->group))) return error;
        if (wc_DhGetNamedKeyParamSize(share->id, &full, NULL, NULL) || !full) return DRIVER_LACKING;
        if ((error = wc_DhSetNamedKey(&keys->group, share->id))) return error;
        /* The length of the secret that TLS 1.3 asks for. */
        keys->secret_bytes = wc_DhGetNamedKeyMinSize(share->id);
        length = share->public_bytes = full;
        error = wc_DhGenerateKeyPair(&keys->group, generator(), keys->secret, &keys->secret_bytes,
                                     share->public_key, &length);
        memmove(share->public_key + full - length, share->public_key, length);
        memset(share->public_key, 0, full - length);
        return error;
    case KEY_SET_PEER:
        if (call->input.length > sizeof keys->peer) return BUFFER_E;
        memcpy(keys->peer, call->input.data, keys->peer_bytes = (word32)call->input.length);
        return 0;
    case KEY_AGREE:
        error = wc_DhAgree(&keys->group, call->output, &length, keys->secret, keys->secret_bytes,
                           keys->peer, keys->peer_bytes);
        return count_unless(error, length);
    case FREE: return wc_FreeDhKey(&keys->group);
    default: return DRIVER_LACKING;
    }
}
#endif

#if defined(WOLFSSL_HAVE_MLKEM)
static int by_ml_kem(driver_share *share, const struct key_call *call) {
    MlKemKey *keys = keys_of(share, 2 * sizeof *keys);
    word32 length = 0;
    int error;
    if (!keys) return MEMORY_E;
    switch (call->operation) {
#if !defined(WOLFSSL_MLKEM_NO_MAKE_KEY)
    case MAKE:
        error = wc_MlKemKey_Init(keys, share->id, NULL, INVALID_DEVID);
        if (!error) error = wc_MlKemKey_MakeKey(keys, generator());
        if (!error) error = wc_MlKemKey_PublicKeySize(keys, &share->public_bytes);
        return error ? error : wc_MlKemKey_EncodePublicKey(keys, share->public_key, share->public_bytes);
#endif
#if !defined(WOLFSSL_MLKEM_NO_ENCAPSULATE)
    case KEY_SET_PEER:
        error = wc_MlKemKey_Init(keys + 1, share->id, NULL, INVALID_DEVID);
        return error ? error : wc_MlKemKey_DecodePublicKey(keys + 1, call->input.data, (word32)call->input.length);
    case KEY_ENCAPSULATE:
        error = wc_MlKemKey_CipherTextSize(keys + 1, &length);
        if (!error && call->room < length + KEM_SECRET_BYTES) error = BUFFER_E;
        if (!error) error = wc_MlKemKey_Encapsulate(keys + 1, call->output, call->output + length, generator());
        return count_unless(error, length + KEM_SECRET_BYTES);
#endif
#if !defined(WOLFSSL_MLKEM_NO_DECAPSULATE)
    case KEY_DECAPSULATE:
        error = wc_MlKemKey_Decapsulate(keys, call->output, call->input.data, (word32)call->input.length);
        return count_unless(error, KEM_SECRET_BYTES);
#endif
    case FREE: return wc_MlKemKey_Free(keys);
    default: return (void)length, DRIVER_LACKING;
    }
}
#endif

static const struct family {
    const char *name;
    int (*work)(driver_share *share, const struct key_call *call);
    int id;
} FAMILIES[] = {
#if defined(HAVE_CURVE25519)
    {"X25519", on_x25519, 0},
#endif
#if defined(HAVE_CURVE448)
    {"X448", on_x448, 0},
#endif
#if defined(WITH_FFDHE)
    {"ffdhe2048", in_field, WC_FFDHE_2048},
    {"ffdhe3072", in_field, WC_FFDHE_3072},
    {"ffdhe4096", in_field, WC_FFDHE_4096},
    {"ffdhe6144", in_field, WC_FFDHE_6144},
    {"ffdhe8192", in_field, WC_FFDHE_8192},
#endif
#if defined(WOLFSSL_HAVE_MLKEM)
    {"ML-KEM-512", by_ml_kem, WC_ML_KEM_512},
    {"ML-KEM-768", by_ml_kem, WC_ML_KEM_768},
    {"ML-KEM-1024", by_ml_kem, WC_ML_KEM_1024},
#endif
    {NULL, NULL, 0},
};

static struct family family_of(const char *name) {
    const struct family *family = FAMILIES;
#if defined(HAVE_ECC) && defined(HAVE_ECC_DHE)
    int curve = curve_index(name);
    if (curve >= 0) return (struct family){name, on_curve, wc_ecc_get_curve_id(curve)};
#endif
    while (family->name && !is_named(name, family->name)) family++;
    return *family;
}

int driver_share_new(const char *name, driver_share **made) {
    const struct key_call make = {.operation = MAKE};
    struct family family = family_of(name);
    driver_share *share;
    if (!family.work) return DRIVER_LACKING;
    if (!(share = *made = calloc(1, sizeof *share))) return MEMORY_E;
    share->work = family.work;
    share->id = family.id;
    share->public_bytes = sizeof share->public_key;
    return lacking_or(share->work(share, &make));
}

int driver_share_do(driver_share *share, const struct key_call *call) {
    if (call->operation != KEY_PUBLIC) return lacking_or(share->work(share, call));
    if (call->room < share->public_bytes) return BUFFER_E;
    memcpy(call->output, share->public_key, share->public_bytes);
    return (int)share->public_bytes;
}

int driver_share_free(driver_share *share) {
    const struct key_call end = {.operation = FREE};
    if (share->keys) share->work(share, &end);
    free(share->keys);
    free(share);
    return 0;
}
