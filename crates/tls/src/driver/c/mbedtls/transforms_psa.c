/* Ciphers, hashes and MACs through PSA, where TLS uses it. */
#include "primitives_common.h"

#if defined(RECORDS_USE_PSA)

static const struct algorithm {
    const char *name;
    psa_algorithm_t id;
    psa_key_type_t key;
} ALGORITHMS[] = {
    {"AES-128-GCM", PSA_ALG_GCM, PSA_KEY_TYPE_AES},
    {"AES-192-GCM", PSA_ALG_GCM, PSA_KEY_TYPE_AES},
    {"AES-256-GCM", PSA_ALG_GCM, PSA_KEY_TYPE_AES},
    {"AES-128-CCM", PSA_ALG_CCM, PSA_KEY_TYPE_AES},
    {"AES-128-CCM8", PSA_ALG_AEAD_WITH_SHORTENED_TAG(PSA_ALG_CCM, 8), PSA_KEY_TYPE_AES},
    {"AES-256-CCM", PSA_ALG_CCM, PSA_KEY_TYPE_AES},
    {"ChaCha20-Poly1305", PSA_ALG_CHACHA20_POLY1305, PSA_KEY_TYPE_CHACHA20},
    {"ChaCha20", PSA_ALG_STREAM_CIPHER, PSA_KEY_TYPE_CHACHA20},
    {"AES-128-CTR", PSA_ALG_CTR, PSA_KEY_TYPE_AES},
    {"AES-192-CTR", PSA_ALG_CTR, PSA_KEY_TYPE_AES},
    {"AES-256-CTR", PSA_ALG_CTR, PSA_KEY_TYPE_AES},
    {"AES-128-CBC", PSA_ALG_CBC_NO_PADDING, PSA_KEY_TYPE_AES},
    {"AES-192-CBC", PSA_ALG_CBC_NO_PADDING, PSA_KEY_TYPE_AES},
    {"AES-256-CBC", PSA_ALG_CBC_NO_PADDING, PSA_KEY_TYPE_AES},
    {"Camellia-128-CBC", PSA_ALG_CBC_NO_PADDING, PSA_KEY_TYPE_CAMELLIA},
    {"Camellia-192-CBC", PSA_ALG_CBC_NO_PADDING, PSA_KEY_TYPE_CAMELLIA},
    {"Camellia-256-CBC", PSA_ALG_CBC_NO_PADDING, PSA_KEY_TYPE_CAMELLIA},
#if MBEDTLS_VERSION_MAJOR < 4
    {"DES-CBC", PSA_ALG_CBC_NO_PADDING, PSA_KEY_TYPE_DES},
    {"3DES-CBC", PSA_ALG_CBC_NO_PADDING, PSA_KEY_TYPE_DES},
#endif
    {"MD5", PSA_ALG_MD5, PSA_KEY_TYPE_HMAC},
    {"SHA-1", PSA_ALG_SHA_1, PSA_KEY_TYPE_HMAC},
    {"RIPEMD-160", PSA_ALG_RIPEMD160, PSA_KEY_TYPE_HMAC},
    {"SHA-224", PSA_ALG_SHA_224, PSA_KEY_TYPE_HMAC},
    {"SHA-256", PSA_ALG_SHA_256, PSA_KEY_TYPE_HMAC},
    {"SHA-384", PSA_ALG_SHA_384, PSA_KEY_TYPE_HMAC},
    {"SHA-512", PSA_ALG_SHA_512, PSA_KEY_TYPE_HMAC},
    {"SHA3-224", PSA_ALG_SHA3_224, PSA_KEY_TYPE_HMAC},
    {"SHA3-256", PSA_ALG_SHA3_256, PSA_KEY_TYPE_HMAC},
    {"SHA3-384", PSA_ALG_SHA3_384, PSA_KEY_TYPE_HMAC},
    {"SHA3-512", PSA_ALG_SHA3_512, PSA_KEY_TYPE_HMAC},
};

struct driver_transform {
    struct transform_setup setup;
    struct algorithm algorithm;
    unsigned char key[64];
    size_t key_bytes;
    psa_cipher_operation_t cipher;
    psa_hash_operation_t hash;
    psa_mac_operation_t mac;
};

/* A build may have fewer key slots than there are rows, so only the row at work holds one. */
static const driver_transform *holder;
static mbedtls_svc_key_id_t held;

static void release_key(void) {
    if (holder) psa_destroy_key(held);
    holder = NULL;
}

static psa_status_t hold_key(const driver_transform *t) {
    psa_key_attributes_t attributes = PSA_KEY_ATTRIBUTES_INIT;
    psa_status_t status;
    release_key();
    psa_set_key_type(&attributes, t->algorithm.key);
    psa_set_key_algorithm(&attributes, t->algorithm.id);
    psa_set_key_usage_flags(&attributes,
                            PSA_KEY_USAGE_ENCRYPT | PSA_KEY_USAGE_DECRYPT | PSA_KEY_USAGE_SIGN_MESSAGE);
    status = psa_import_key(&attributes, t->key, t->key_bytes, &held);
    if (!status) holder = t;
    return status;
}

static psa_status_t start_mac(driver_transform *t) {
    psa_status_t status = holder == t ? PSA_SUCCESS : hold_key(t);
    return status ? status : psa_mac_sign_setup(&t->mac, held, t->algorithm.id);
}

static psa_status_t start_cipher(driver_transform *t) {
    size_t iv_bytes = PSA_CIPHER_IV_LENGTH(t->algorithm.key, t->algorithm.id);
    psa_status_t status = (t->setup.decrypts ? psa_cipher_decrypt_setup : psa_cipher_encrypt_setup)(
        &t->cipher, held, t->algorithm.id);
    if (status) return status;
    return psa_cipher_set_iv(&t->cipher, t->setup.iv + (iv_bytes == NONCE_BYTES ? 4 : 0), iv_bytes);
}

int driver_transform_new(const struct transform_setup *setup, driver_transform **transform) {
    for (size_t i = 0; i < COUNT_OF(ALGORITHMS); i++) {
        driver_transform *t;
        if (!is_named(setup->name, ALGORITHMS[i].name)) continue;
        if (!(t = *transform = calloc(1, sizeof *t))) return DRIVER_FAILED;
        t->setup = *setup;
        t->algorithm = ALGORITHMS[i];
        if (setup->kind == TRANSFORM_HMAC) t->algorithm.id = PSA_ALG_HMAC(t->algorithm.id);
        return setup->kind == TRANSFORM_HASH ? lacking_or(psa_hash_setup(&t->hash, t->algorithm.id)) : 0;
    }
    return DRIVER_LACKING;
}

int driver_transform_key(driver_transform *t, const unsigned char *key, size_t length) {
    psa_status_t status;
    if (t->setup.kind == TRANSFORM_HASH) return 0;
    if (length > sizeof t->key) return DRIVER_FAILED;
    memcpy(t->key, key, t->key_bytes = length);
    status = hold_key(t);
    if (!status && t->setup.kind == TRANSFORM_CIPHER) {
        psa_cipher_abort(&t->cipher);
        status = start_cipher(t);
    }
    if (!status && t->setup.kind == TRANSFORM_HMAC) {
        psa_mac_abort(&t->mac);
        status = start_mac(t);
    }
    return lacking_or(status);
}

/* PSA may copy all the room that it is given, so it gets no more than it needs. */
int driver_transform_update(driver_transform *t, const unsigned char *input, size_t length,
                            unsigned char *output) {
    const struct transform_setup *setup = &t->setup;
    size_t written = 0;
    psa_status_t status;
    switch (setup->kind) {
    case TRANSFORM_HASH: return psa_hash_update(&t->hash, input, length);
    case TRANSFORM_HMAC: return psa_mac_update(&t->mac, input, length);
    case TRANSFORM_CIPHER:
        status = psa_cipher_update(&t->cipher, input, length, output, length, &written);
        break;
    default:
        status = holder == t ? PSA_SUCCESS : hold_key(t);
        if (status) break;
        status = (setup->decrypts ? psa_aead_decrypt : psa_aead_encrypt)(
            held, t->algorithm.id, setup->iv + 4, NONCE_BYTES, setup->additional.data,
            setup->additional.length, input, length, output, length + setup->tag_bytes, &written);
    }
    return count_unless(lacking_or(status), written);
}

int driver_transform_finish(driver_transform *t, const unsigned char *input, size_t length,
                            unsigned char *output) {
    size_t written = 0;
    psa_status_t status = driver_transform_update(t, input, length, output);
    if (t->setup.kind == TRANSFORM_HMAC) {
        if (!status) status = psa_mac_sign_finish(&t->mac, output, PSA_HASH_MAX_SIZE, &written);
        if (!status) status = start_mac(t);
    } else {
        if (!status) status = psa_hash_finish(&t->hash, output, PSA_HASH_MAX_SIZE, &written);
        if (!status) status = psa_hash_setup(&t->hash, t->algorithm.id);
    }
    return count_unless(status, written);
}

int driver_transform_free(driver_transform *t) {
    psa_cipher_abort(&t->cipher);
    psa_hash_abort(&t->hash);
    psa_mac_abort(&t->mac);
    if (holder == t) release_key();
    free(t);
    return 0;
}
#endif
