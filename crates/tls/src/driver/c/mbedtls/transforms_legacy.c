/* Ciphers, hashes and MACs through the `cipher` and `md` layers, where TLS does not use PSA. */
#include "primitives_common.h"

#if !defined(RECORDS_USE_PSA)
#include <mbedtls/cipher.h>
#include <mbedtls/md.h>

struct driver_transform {
    struct transform_setup setup;
    mbedtls_cipher_context_t cipher;
    mbedtls_md_context_t digest;
    size_t digest_bytes;
};

static const char *const NAMES[][2] = {
    {"AES-128-CCM8", "AES-128-CCM"},
    {"ChaCha20-Poly1305", "CHACHA20-POLY1305"},
    {"ChaCha20", "CHACHA20"},
    {"Camellia-128-CBC", "CAMELLIA-128-CBC"},
    {"Camellia-192-CBC", "CAMELLIA-192-CBC"},
    {"Camellia-256-CBC", "CAMELLIA-256-CBC"},
    {"RC4", "ARC4-128"},
    {"3DES-CBC", "DES-EDE3-CBC"},
    {"Blowfish-CBC", "BLOWFISH-CBC"},
    {"SHA-1", "SHA1"},
    {"SHA-224", "SHA224"},
    {"SHA-256", "SHA256"},
    {"SHA-384", "SHA384"},
    {"SHA-512", "SHA512"},
    {"RIPEMD-160", "RIPEMD160"},
};

static const char *own_name(const char *name) {
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (is_named(name, NAMES[i][0])) return NAMES[i][1];
    return name;
}

static int start_digest(driver_transform *t, const char *name) {
    const mbedtls_md_info_t *info = mbedtls_md_info_from_string(name);
    int error;
    if (!info) return DRIVER_LACKING;
    t->digest_bytes = mbedtls_md_get_size(info);
    error = mbedtls_md_setup(&t->digest, info, t->setup.kind == TRANSFORM_HMAC);
    return error ? error : mbedtls_md_starts(&t->digest);
}

static int start_cipher(driver_transform *t, const char *name) {
    const mbedtls_cipher_info_t *info = mbedtls_cipher_info_from_string(name);
    int error = info ? mbedtls_cipher_setup(&t->cipher, info) : DRIVER_LACKING;
#if defined(MBEDTLS_CIPHER_MODE_WITH_PADDING)
    if (!error && strstr(name, "CBC"))
        error = mbedtls_cipher_set_padding_mode(&t->cipher, MBEDTLS_PADDING_NONE);
#endif
    return error;
}

int driver_transform_new(const struct transform_setup *setup, driver_transform **transform) {
    driver_transform *t = *transform = calloc(1, sizeof *t);
    if (!t) return DRIVER_FAILED;
    t->setup = *setup;
    mbedtls_cipher_init(&t->cipher);
    mbedtls_md_init(&t->digest);
    return (setup->kind >= TRANSFORM_HASH ? start_digest : start_cipher)(t, own_name(setup->name));
}

int driver_transform_key(driver_transform *t, const unsigned char *key, size_t length) {
    size_t iv_bytes;
    int error;
    if (t->setup.kind == TRANSFORM_HASH) return 0;
    if (t->setup.kind == TRANSFORM_HMAC) return mbedtls_md_hmac_starts(&t->digest, key, length);
    error = mbedtls_cipher_setkey(&t->cipher, key, 8 * (int)length,
                                  t->setup.decrypts ? MBEDTLS_DECRYPT : MBEDTLS_ENCRYPT);
    if (error || t->setup.kind == TRANSFORM_AEAD) return error;
    iv_bytes = (size_t)mbedtls_cipher_get_iv_size(&t->cipher);
    error = mbedtls_cipher_set_iv(&t->cipher, t->setup.iv + (iv_bytes == NONCE_BYTES ? 4 : 0), iv_bytes);
    return error ? error : mbedtls_cipher_reset(&t->cipher);
}

int driver_transform_update(driver_transform *t, const unsigned char *input, size_t length,
                            unsigned char *output) {
    const struct transform_setup *setup = &t->setup;
    size_t written = 0;
    int error = DRIVER_LACKING;
    switch (setup->kind) {
    case TRANSFORM_HASH: return mbedtls_md_update(&t->digest, input, length);
    case TRANSFORM_HMAC: return mbedtls_md_hmac_update(&t->digest, input, length);
    case TRANSFORM_CIPHER:
        error = mbedtls_cipher_update(&t->cipher, input, length, output, &written);
        break;
#if defined(MBEDTLS_CIPHER_MODE_AEAD)
    case TRANSFORM_AEAD:
        error = (setup->decrypts ? mbedtls_cipher_auth_decrypt_ext : mbedtls_cipher_auth_encrypt_ext)(
            &t->cipher, setup->iv + 4, NONCE_BYTES, setup->additional.data, setup->additional.length,
            input, length, output, length + setup->tag_bytes, &written, setup->tag_bytes);
        break;
#endif
    }
    return count_unless(error, written);
}

int driver_transform_finish(driver_transform *t, const unsigned char *input, size_t length,
                            unsigned char *output) {
    int is_mac = t->setup.kind == TRANSFORM_HMAC;
    int error = driver_transform_update(t, input, length, output);
    if (!error) error = (is_mac ? mbedtls_md_hmac_finish : mbedtls_md_finish)(&t->digest, output);
    if (!error) error = (is_mac ? mbedtls_md_hmac_reset : mbedtls_md_starts)(&t->digest);
    return count_unless(error, t->digest_bytes);
}

int driver_transform_free(driver_transform *t) {
    mbedtls_cipher_free(&t->cipher);
    mbedtls_md_free(&t->digest);
    free(t);
    return 0;
}
#endif
