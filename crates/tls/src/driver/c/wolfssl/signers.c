/* wolfCrypt's signatures and RSA's transport. Each family is one function for all its work. */
#include "primitives_common.h"

#include <wolfssl/wolfcrypt/asn_public.h>
#include <wolfssl/wolfcrypt/ed25519.h>
#include <wolfssl/wolfcrypt/ed448.h>
#include <wolfssl/wolfcrypt/rsa.h>
#if defined(WOLFSSL_HAVE_MLDSA) || (defined(HAVE_DILITHIUM) && defined(WOLFSSL_WC_DILITHIUM))
#define WITH_ML_DSA
#include <wolfssl/wolfcrypt/dilithium.h>
#endif

/* Beside the operations of primitives.h. IMPORT has the private key as input, and then the public. */
enum { START = -1, MAKE = -2, IMPORT = -3, FREE = -4 };

typedef int signer_work(void *key, int size, const struct key_call *call);

struct driver_signer {
    signer_work *work;
    /* RSA's bits, or ML-DSA's level. */
    int size;
    void *key;
};

#define INPUT call->input.data, (word32)call->input.length
#define SIGNATURE call->signature.data, (word32)call->signature.length

#if !defined(NO_RSA)
#if !defined(WOLFSSL_RSA_PUBLIC_ONLY) && !defined(WOLFSSL_RSA_VERIFY_ONLY)
#define WITH_RSA_PRIVATE
#endif

static int by_rsa(void *key, int bits, const struct key_call *call) {
    byte encoded[64], opened[512];
    word32 index = 0, length;
    int count;
    (void)bits;
    switch (call->operation) {
    case START: return wc_InitRsaKey(key, NULL);
    case FREE: return wc_FreeRsaKey(key);
    case KEY_VERIFY:
        length = wc_EncodeSignature(encoded, INPUT, wc_GetCTC_HashOID(WC_SHA256));
        if (call->signature.length > sizeof opened) return BUFFER_E;
        memcpy(opened, call->signature.data, call->signature.length);
        {
            byte *found = NULL;
            count = wc_RsaSSL_VerifyInline(opened, (word32)call->signature.length, &found, key);
            return count == (int)length && memcmp(found, encoded, length) == 0;
        }
#if defined(WC_RSA_PSS)
    case KEY_VERIFY_PSS: {
        byte *found = NULL;
        if (call->signature.length > sizeof opened) return BUFFER_E;
        memcpy(opened, call->signature.data, call->signature.length);
        return wc_RsaPSS_VerifyCheckInline(opened, (word32)call->signature.length, &found, INPUT,
                                           WC_HASH_TYPE_SHA256, WC_MGF1SHA256, key) > 0;
    }
#endif
#if defined(WITH_RSA_PRIVATE)
    case IMPORT:
        /* The key is sound, so it is refused only for its size. */
        if (wc_RsaPrivateKeyDecode(call->input.data, &index, key, (word32)call->input.length))
            return DRIVER_LACKING;
        if (8 * wc_RsaEncryptSize(key) < RSA_MIN_SIZE || 8 * wc_RsaEncryptSize(key) > RSA_MAX_SIZE)
            return DRIVER_LACKING;
#if defined(WC_RSA_BLINDING)
        return wc_RsaSetRNG(key, generator());
#else
        return 0;
#endif
#if defined(WOLFSSL_KEY_GEN)
    case MAKE: return bits ? wc_MakeRsaKey(key, bits, 65537, generator()) : 0;
#endif
    case KEY_SIGN:
        length = wc_EncodeSignature(encoded, INPUT, wc_GetCTC_HashOID(WC_SHA256));
        return wc_RsaSSL_Sign(encoded, length, call->output, (word32)call->room, key, generator());
#if defined(WC_RSA_PSS)
    case KEY_SIGN_PSS:
        return wc_RsaPSS_Sign(INPUT, call->output, (word32)call->room, WC_HASH_TYPE_SHA256, WC_MGF1SHA256,
                              key, generator());
#endif
    case KEY_ENCRYPT: return wc_RsaPublicEncrypt(INPUT, call->output, (word32)call->room, key, generator());
    case KEY_DECRYPT: return wc_RsaPrivateDecrypt(INPUT, call->output, (word32)call->room, key);
#else
    case IMPORT:
        count = wc_RsaPublicKeyDecode(call->signature.data, &index, key, (word32)call->signature.length);
        return count ? DRIVER_LACKING : 0;
#endif
    default: return DRIVER_LACKING;
    }
}
#endif

#if defined(HAVE_ECC)
static int by_ecdsa(void *key, int size, const struct key_call *call) {
    word32 index = 0, length = (word32)call->room;
    int error, is_good = 0;
    (void)size, (void)length, (void)error, (void)is_good;
    switch (call->operation) {
    case START: return wc_ecc_init(key);
    case FREE: return wc_ecc_free(key);
    case IMPORT: return wc_EccPrivateKeyDecode(call->input.data, &index, key, (word32)call->input.length);
#if defined(HAVE_ECC_SIGN)
    case KEY_SIGN:
        error = wc_ecc_sign_hash(INPUT, call->output, &length, generator(), key);
        return count_unless(error, length);
#endif
#if defined(HAVE_ECC_VERIFY)
    case KEY_VERIFY: return wc_ecc_verify_hash(SIGNATURE, INPUT, &is_good, key) == 0 && is_good;
#endif
    default: return DRIVER_LACKING;
    }
}
#endif

#if defined(HAVE_ED25519)
static int by_ed25519(void *key, int size, const struct key_call *call) {
    word32 length = (word32)call->room;
    int error, is_good = 0;
    (void)size, (void)length, (void)error, (void)is_good;
    switch (call->operation) {
    case START: return wc_ed25519_init(key);
    case FREE: return wc_ed25519_free(key), 0;
    case IMPORT: return wc_ed25519_import_private_key(INPUT, SIGNATURE, key);
#if defined(HAVE_ED25519_SIGN)
    case MAKE: return wc_ed25519_make_key(generator(), ED25519_KEY_SIZE, key);
    case KEY_SIGN:
        error = wc_ed25519_sign_msg(INPUT, call->output, &length, key);
        return count_unless(error, length);
#endif
#if defined(HAVE_ED25519_VERIFY)
    case KEY_VERIFY: return wc_ed25519_verify_msg(SIGNATURE, INPUT, &is_good, key) == 0 && is_good;
#endif
    default: return DRIVER_LACKING;
    }
}
#endif

#if defined(HAVE_ED448)
static int by_ed448(void *key, int size, const struct key_call *call) {
    word32 length = (word32)call->room;
    int error, is_good = 0;
    (void)size, (void)length, (void)error, (void)is_good;
    switch (call->operation) {
    case START: return wc_ed448_init(key);
    case FREE: return wc_ed448_free(key), 0;
    case IMPORT: return wc_ed448_import_private_key(INPUT, SIGNATURE, key);
#if defined(HAVE_ED448_SIGN)
    case MAKE: return wc_ed448_make_key(generator(), ED448_KEY_SIZE, key);
    case KEY_SIGN:
        error = wc_ed448_sign_msg(INPUT, call->output, &length, key, NULL, 0);
        return count_unless(error, length);
#endif
#if defined(HAVE_ED448_VERIFY)
    case KEY_VERIFY: return wc_ed448_verify_msg(SIGNATURE, INPUT, &is_good, key, NULL, 0) == 0 && is_good;
#endif
    default: return DRIVER_LACKING;
    }
}
#endif

#if defined(WITH_ML_DSA)
static int by_ml_dsa(void *any, int level, const struct key_call *call) {
    dilithium_key *key = any;
    word32 length = (word32)call->room;
    int error, is_good = 0;
    (void)length, (void)is_good;
    switch (call->operation) {
    case START:
        error = wc_dilithium_init(key);
        return error ? error : wc_dilithium_set_level(key, (byte)level);
    case FREE: return wc_dilithium_free(key), 0;
#if !defined(WOLFSSL_DILITHIUM_NO_MAKE_KEY) && !defined(WOLFSSL_MLDSA_NO_MAKE_KEY)
    case MAKE: return wc_dilithium_make_key(key, generator());
#endif
    case IMPORT:
        error = wc_dilithium_import_public(call->signature.data, (word32)call->signature.length, key);
#if !defined(WOLFSSL_DILITHIUM_NO_SIGN) && !defined(WOLFSSL_MLDSA_NO_SIGN)
        return error ? error : wc_dilithium_import_private(call->input.data, (word32)call->input.length, key);
    case KEY_SIGN:
        error = wc_dilithium_sign_ctx_msg(NULL, 0, call->input.data, (word32)call->input.length,
                                          call->output, &length, key, generator());
        return count_unless(error, length);
#else
        return error;
#endif
#if !defined(WOLFSSL_DILITHIUM_NO_VERIFY) && !defined(WOLFSSL_MLDSA_NO_VERIFY)
    case KEY_VERIFY:
        error = wc_dilithium_verify_ctx_msg(call->signature.data, (word32)call->signature.length, NULL, 0,
                                            call->input.data, (word32)call->input.length, &is_good, key);
        return error == 0 && is_good;
#endif
    default: return DRIVER_LACKING;
    }
}
#endif

static const struct family {
    const char *name;
    signer_work *work;
    size_t key_bytes;
    int size;
} FAMILIES[] = {
#if !defined(NO_RSA)
    {"RSA", by_rsa, sizeof(RsaKey), 0},
#endif
#if defined(HAVE_ED25519)
    {"Ed25519", by_ed25519, sizeof(ed25519_key), 0},
#endif
#if defined(HAVE_ED448)
    {"Ed448", by_ed448, sizeof(ed448_key), 0},
#endif
#if defined(WITH_ML_DSA)
    {"ML-DSA-44", by_ml_dsa, sizeof(dilithium_key), 2},
    {"ML-DSA-65", by_ml_dsa, sizeof(dilithium_key), 3},
    {"ML-DSA-87", by_ml_dsa, sizeof(dilithium_key), 5},
#endif
    {NULL, NULL, 0, 0},
};

static struct family family_of(const char *name) {
    const struct family *family = FAMILIES;
#if defined(HAVE_ECC)
    if (curve_index(name) >= 0) return (struct family){name, by_ecdsa, sizeof(ecc_key), 0};
#endif
    while (family->name && !is_named(name, family->name)) family++;
    return *family;
}

static int start_and(const struct key_call *call, const char *name, int bits, driver_signer **made) {
    const struct key_call start = {.operation = START};
    struct family family = family_of(name);
    driver_signer *signer;
    int error;
    if (!family.work) return DRIVER_LACKING;
    if (!(signer = *made = calloc(1, sizeof *signer))) return MEMORY_E;
    signer->work = family.work;
    signer->size = family.size ? family.size : bits;
    if (!(signer->key = calloc(1, family.key_bytes))) return MEMORY_E;
    error = driver_signer_do(signer, &start);
    return error ? error : driver_signer_do(signer, call);
}

int driver_signer_new(const char *name, int bits, driver_signer **signer) {
    const struct key_call make = {.operation = MAKE};
    return start_and(&make, name, bits, signer);
}

int driver_signer_import(const char *name, const struct driver_bytes *private_key,
                         const struct driver_bytes *public_key, driver_signer **signer) {
    const struct key_call import = {.operation = IMPORT, .input = *private_key, .signature = *public_key};
    return start_and(&import, name, 0, signer);
}

int driver_signer_do(driver_signer *signer, const struct key_call *call) {
    return lacking_or(signer->work(signer->key, signer->size, call));
}

int driver_signer_free(driver_signer *signer) {
    const struct key_call end = {.operation = FREE};
    if (signer->key) driver_signer_do(signer, &end);
    free(signer->key);
    free(signer);
    return 0;
}
