/* wolfCrypt's ciphers, hashes and MACs, called as wolfSSL's records call them. */
#include "primitives_common.h"

#include <wolfssl/wolfcrypt/aes.h>
#include <wolfssl/wolfcrypt/arc4.h>
#include <wolfssl/wolfcrypt/camellia.h>
#include <wolfssl/wolfcrypt/chacha.h>
#include <wolfssl/wolfcrypt/des3.h>
#include <wolfssl/wolfcrypt/hash.h>
#include <wolfssl/wolfcrypt/hmac.h>
#include <wolfssl/wolfcrypt/poly1305.h>

#if !defined(NO_AES) && defined(HAVE_AES_CBC) && defined(HAVE_AES_DECRYPT)
#define WITH_CBC
#endif
#if defined(HAVE_CHACHA) && defined(HAVE_POLY1305)
#define WITH_CHACHA_POLY
#endif

enum mode { GCM, CCM, CTR, CBC, CHACHA_POLY, CHACHA, CAMELLIA_CBC, DES3_CBC, RC4_STREAM, DIGEST };

static const struct algorithm {
    const char *name;
    enum mode mode;
    enum wc_HashType hash;
} ALGORITHMS[] = {
#define CIPHER(name, mode) {name, mode, WC_HASH_TYPE_NONE}
#if defined(HAVE_AESGCM)
    CIPHER("AES-128-GCM", GCM), CIPHER("AES-192-GCM", GCM), CIPHER("AES-256-GCM", GCM),
#endif
#if defined(HAVE_AESCCM)
    CIPHER("AES-128-CCM", CCM), CIPHER("AES-128-CCM8", CCM), CIPHER("AES-256-CCM", CCM),
#endif
#if defined(WOLFSSL_AES_COUNTER)
    CIPHER("AES-128-CTR", CTR), CIPHER("AES-192-CTR", CTR), CIPHER("AES-256-CTR", CTR),
#endif
#if defined(WITH_CBC)
    CIPHER("AES-128-CBC", CBC), CIPHER("AES-192-CBC", CBC), CIPHER("AES-256-CBC", CBC),
#endif
#if defined(WITH_CHACHA_POLY)
    CIPHER("ChaCha20-Poly1305", CHACHA_POLY), CIPHER("ChaCha20", CHACHA),
#endif
#if defined(HAVE_CAMELLIA)
    CIPHER("Camellia-128-CBC", CAMELLIA_CBC), CIPHER("Camellia-192-CBC", CAMELLIA_CBC),
    CIPHER("Camellia-256-CBC", CAMELLIA_CBC),
#endif
#if !defined(NO_DES3)
    CIPHER("3DES-CBC", DES3_CBC),
#endif
#if !defined(NO_RC4)
    CIPHER("RC4", RC4_STREAM),
#endif
    {"MD5", DIGEST, WC_HASH_TYPE_MD5},
    {"SHA-1", DIGEST, WC_HASH_TYPE_SHA},
    {"SHA-224", DIGEST, WC_HASH_TYPE_SHA224},
    {"SHA-256", DIGEST, WC_HASH_TYPE_SHA256},
    {"SHA-384", DIGEST, WC_HASH_TYPE_SHA384},
    {"SHA-512", DIGEST, WC_HASH_TYPE_SHA512},
    {"SHA3-224", DIGEST, WC_HASH_TYPE_SHA3_224},
    {"SHA3-256", DIGEST, WC_HASH_TYPE_SHA3_256},
    {"SHA3-384", DIGEST, WC_HASH_TYPE_SHA3_384},
    {"SHA3-512", DIGEST, WC_HASH_TYPE_SHA3_512},
};

struct driver_transform {
    union {
        wc_HashAlg hash;
        Hmac hmac;
#if !defined(NO_AES)
        Aes aes;
#endif
#if defined(WITH_CHACHA_POLY)
        struct {
            ChaCha cipher;
            Poly1305 mac;
        } chacha;
#endif
#if defined(HAVE_CAMELLIA)
        Camellia camellia;
#endif
#if !defined(NO_DES3)
        Des3 des3;
#endif
#if !defined(NO_RC4)
        Arc4 rc4;
#endif
    } state;
    struct transform_setup setup;
    struct algorithm algorithm;
};

static int start(driver_transform *t) {
    if (t->setup.kind == TRANSFORM_HMAC) return wc_HmacInit(&t->state.hmac, NULL, INVALID_DEVID);
    if (t->setup.kind == TRANSFORM_HASH) return wc_HashInit(&t->state.hash, t->algorithm.hash);
#if !defined(NO_AES)
    if (t->algorithm.mode <= CBC) return wc_AesInit(&t->state.aes, NULL, INVALID_DEVID);
#endif
#if !defined(NO_DES3)
    if (t->algorithm.mode == DES3_CBC) return wc_Des3Init(&t->state.des3, NULL, INVALID_DEVID);
#endif
    return 0;
}

int driver_transform_new(const struct transform_setup *setup, driver_transform **transform) {
    for (size_t i = 0; i < COUNT_OF(ALGORITHMS); i++) {
        driver_transform *t;
        if (!is_named(setup->name, ALGORITHMS[i].name)) continue;
        if (ALGORITHMS[i].mode == DIGEST && wc_HashGetDigestSize(ALGORITHMS[i].hash) < 0) break;
        if (!(t = *transform = calloc(1, sizeof *t))) return DRIVER_FAILED;
        t->setup = *setup;
        t->algorithm = ALGORITHMS[i];
        return start(t);
    }
    return DRIVER_LACKING;
}

static int set_key(driver_transform *t, const byte *key, word32 length) {
    const byte *iv = t->setup.iv;
    (void)iv;
    switch (t->algorithm.mode) {
#if defined(HAVE_AESGCM)
    case GCM: return wc_AesGcmSetKey(&t->state.aes, key, length);
#endif
#if defined(HAVE_AESCCM)
    case CCM: return wc_AesCcmSetKey(&t->state.aes, key, length);
#endif
#if !defined(NO_AES)
    case CTR: return wc_AesSetKey(&t->state.aes, key, length, iv, AES_ENCRYPTION);
#endif
#if defined(WITH_CBC)
    case CBC:
        return wc_AesSetKey(&t->state.aes, key, length, iv, t->setup.decrypts ? AES_DECRYPTION : AES_ENCRYPTION);
#endif
#if defined(WITH_CHACHA_POLY)
    case CHACHA_POLY: return wc_Chacha_SetKey(&t->state.chacha.cipher, key, length);
    case CHACHA: {
        int error = wc_Chacha_SetKey(&t->state.chacha.cipher, key, length);
        return error ? error : wc_Chacha_SetIV(&t->state.chacha.cipher, iv + 4, 0);
    }
#endif
#if defined(HAVE_CAMELLIA)
    case CAMELLIA_CBC: return wc_CamelliaSetKey(&t->state.camellia, key, length, iv);
#endif
#if !defined(NO_DES3)
    case DES3_CBC:
        return wc_Des3_SetKey(&t->state.des3, key, iv, t->setup.decrypts ? DES_DECRYPTION : DES_ENCRYPTION);
#endif
#if !defined(NO_RC4)
    case RC4_STREAM: return wc_Arc4SetKey(&t->state.rc4, key, length);
#endif
    default:
        if (t->setup.kind != TRANSFORM_HMAC) return 0;
        return wc_HmacSetKey(&t->state.hmac, (int)t->algorithm.hash, key, length);
    }
}

int driver_transform_key(driver_transform *t, const unsigned char *key, size_t length) {
    int error = set_key(t, key, (word32)length);
    /* The build leaves out keys of this length. */
    return error == BAD_FUNC_ARG ? DRIVER_LACKING : error;
}

#if defined(WITH_CHACHA_POLY)
/* RFC 8439, 2.8, from its two parts, so that the key is set once as it is in a connection. */
static int chacha_poly(driver_transform *t, const byte *input, word32 text, byte *output) {
    ChaCha *cipher = &t->state.chacha.cipher;
    const byte *nonce = t->setup.iv + 4;
    byte mac_key[32] = {0}, tag[16];
    int error = wc_Chacha_SetIV(cipher, nonce, 0);
    if (!error) error = wc_Chacha_Process(cipher, mac_key, mac_key, sizeof mac_key);
    if (!error) error = wc_Chacha_SetIV(cipher, nonce, 1);
    if (!error) error = wc_Chacha_Process(cipher, output, input, text);
    if (!error) error = wc_Poly1305SetKey(&t->state.chacha.mac, mac_key, sizeof mac_key);
    if (!error)
        error = wc_Poly1305_MAC(&t->state.chacha.mac, t->setup.additional.data,
                                (word32)t->setup.additional.length, t->setup.decrypts ? input : output,
                                text, t->setup.decrypts ? tag : output + text, sizeof tag);
    return !error && t->setup.decrypts && memcmp(tag, input + text, sizeof tag) ? MAC_CMP_FAILED_E : error;
}
#endif

static int seal_or_open(driver_transform *t, const byte *input, word32 length, byte *output) {
    const struct transform_setup *setup = &t->setup;
    word32 tag_bytes = (word32)setup->tag_bytes, text = length - (setup->decrypts ? tag_bytes : 0);
    int error = DRIVER_LACKING;
    (void)input, (void)output;
#define AES_AEAD(function, message)                                                                \
    function(&t->state.aes, output, input, text, setup->iv + 4, NONCE_BYTES, message + text,       \
             tag_bytes, setup->additional.data, (word32)setup->additional.length)
#if defined(HAVE_AESGCM)
    if (t->algorithm.mode == GCM)
        error = setup->decrypts ? AES_AEAD(wc_AesGcmDecrypt, input) : AES_AEAD(wc_AesGcmEncrypt, output);
#endif
#if defined(HAVE_AESCCM)
    if (t->algorithm.mode == CCM)
        error = setup->decrypts ? AES_AEAD(wc_AesCcmDecrypt, input) : AES_AEAD(wc_AesCcmEncrypt, output);
#endif
#if defined(WITH_CHACHA_POLY)
    if (t->algorithm.mode == CHACHA_POLY) error = chacha_poly(t, input, text, output);
#endif
    return count_unless(error, setup->decrypts ? text : text + tag_bytes);
}

static int next_piece(driver_transform *t, const byte *input, word32 length, byte *output) {
    int decrypts = t->setup.decrypts;
    (void)decrypts, (void)input, (void)length, (void)output;
    switch (t->algorithm.mode) {
#if defined(WOLFSSL_AES_COUNTER)
    case CTR: return wc_AesCtrEncrypt(&t->state.aes, output, input, length);
#endif
#if defined(WITH_CBC)
    case CBC: return (decrypts ? wc_AesCbcDecrypt : wc_AesCbcEncrypt)(&t->state.aes, output, input, length);
#endif
#if defined(WITH_CHACHA_POLY)
    case CHACHA: return wc_Chacha_Process(&t->state.chacha.cipher, output, input, length);
#endif
#if defined(HAVE_CAMELLIA)
    case CAMELLIA_CBC:
        return (decrypts ? wc_CamelliaCbcDecrypt : wc_CamelliaCbcEncrypt)(&t->state.camellia, output, input, length);
#endif
#if !defined(NO_DES3)
    case DES3_CBC:
        return (decrypts ? wc_Des3_CbcDecrypt : wc_Des3_CbcEncrypt)(&t->state.des3, output, input, length);
#endif
#if !defined(NO_RC4)
    case RC4_STREAM: return wc_Arc4Process(&t->state.rc4, output, input, length);
#endif
    default: return DRIVER_LACKING;
    }
}

int driver_transform_update(driver_transform *t, const unsigned char *input, size_t length,
                            unsigned char *output) {
    switch (t->setup.kind) {
    case TRANSFORM_HASH: return wc_HashUpdate(&t->state.hash, t->algorithm.hash, input, (word32)length);
    case TRANSFORM_HMAC: return wc_HmacUpdate(&t->state.hmac, input, (word32)length);
    case TRANSFORM_AEAD: return seal_or_open(t, input, (word32)length, output);
    default: return count_unless(next_piece(t, input, (word32)length, output), length);
    }
}

/* wolfCrypt's final calls start again by themselves. */
int driver_transform_finish(driver_transform *t, const unsigned char *input, size_t length,
                            unsigned char *output) {
    int error = length ? driver_transform_update(t, input, length, output) : 0;
    if (error) return error;
    error = t->setup.kind == TRANSFORM_HMAC ? wc_HmacFinal(&t->state.hmac, output)
                                            : wc_HashFinal(&t->state.hash, t->algorithm.hash, output);
    return error ? error : wc_HashGetDigestSize(t->algorithm.hash);
}

int driver_transform_free(driver_transform *t) {
    if (t->setup.kind == TRANSFORM_HMAC) wc_HmacFree(&t->state.hmac);
    if (t->setup.kind == TRANSFORM_HASH) wc_HashFree(&t->state.hash, t->algorithm.hash);
#if !defined(NO_AES)
    if (t->algorithm.mode <= CBC) wc_AesFree(&t->state.aes);
#endif
    free(t);
    return 0;
}
