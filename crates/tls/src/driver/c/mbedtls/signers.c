/* Signatures and RSA's transport, through the `pk` layer, which TLS uses in every version. */
#include "primitives_common.h"

#include <mbedtls/pk.h>

#if MBEDTLS_VERSION_MAJOR >= 4
#define WITH_RANDOM
#else
#define WITH_RANDOM , random_bytes, NULL
#endif

#if MBEDTLS_VERSION_MAJOR == 2
#define LEAST_RSA_BITS 128
#else
#define LEAST_RSA_BITS 1024
#endif

struct driver_signer {
    /* A peer verifies with the key of the certificate, which has no private part. */
    mbedtls_pk_context private_key, public_key;
};

#if defined(MBEDTLS_PK_PARSE_C)

static int allocate(driver_signer **made) {
    driver_signer *signer = *made = calloc(1, sizeof *signer);
    if (!signer) return DRIVER_FAILED;
    mbedtls_pk_init(&signer->private_key);
    mbedtls_pk_init(&signer->public_key);
    return 0;
}

int driver_signer_new(const char *name, int bits, driver_signer **signer) {
    int error = is_named(name, "RSA") && !(bits && bits < LEAST_RSA_BITS) ? allocate(signer) : DRIVER_LACKING;
#if MBEDTLS_VERSION_MAJOR >= 4 && defined(PSA_WANT_KEY_TYPE_RSA_KEY_PAIR_GENERATE)
    psa_key_attributes_t attributes = PSA_KEY_ATTRIBUTES_INIT;
    mbedtls_svc_key_id_t key;
    if (error || !bits) return error;
    psa_set_key_type(&attributes, PSA_KEY_TYPE_RSA_KEY_PAIR);
    psa_set_key_bits(&attributes, (size_t)bits);
    error = psa_generate_key(&attributes, &key);
    return error ? error : psa_destroy_key(key);
#elif MBEDTLS_VERSION_MAJOR < 4 && defined(MBEDTLS_RSA_C) && defined(MBEDTLS_GENPRIME)
    if (!error) error = mbedtls_pk_setup(&(*signer)->private_key, mbedtls_pk_info_from_type(MBEDTLS_PK_RSA));
    if (error || !bits) return error;
    return mbedtls_rsa_gen_key(mbedtls_pk_rsa((*signer)->private_key), random_bytes, NULL,
                               (unsigned)bits, 65537);
#else
    (void)bits;
    return error ? error : DRIVER_LACKING;
#endif
}

int driver_signer_import(const char *name, const struct driver_bytes *private_key,
                         const struct driver_bytes *public_key, driver_signer **signer) {
    int error = allocate(signer);
    (void)name;
    if (error) return error;
    /* The key is sound, so the parser refuses it only for its algorithm, its curve or its size. */
    if (mbedtls_pk_parse_public_key(&(*signer)->public_key, public_key->data, public_key->length))
        return DRIVER_LACKING;
#if MBEDTLS_VERSION_MAJOR == 3
    return mbedtls_pk_parse_key(&(*signer)->private_key, private_key->data, private_key->length, NULL, 0,
                                random_bytes, NULL);
#else
    return mbedtls_pk_parse_key(&(*signer)->private_key, private_key->data, private_key->length, NULL, 0);
#endif
}

static int sign(mbedtls_pk_context *key, const struct key_call *call, size_t *length) {
#if MBEDTLS_VERSION_MAJOR == 2
    return mbedtls_pk_sign(key, MBEDTLS_MD_SHA256, call->input.data, call->input.length, call->output,
                           length WITH_RANDOM);
#else
    return mbedtls_pk_sign(key, MBEDTLS_MD_SHA256, call->input.data, call->input.length, call->output,
                           call->room, length WITH_RANDOM);
#endif
}

#if MBEDTLS_VERSION_MAJOR >= 4 ? defined(PSA_WANT_ALG_RSA_PSS) : defined(MBEDTLS_PKCS1_V21) && defined(MBEDTLS_RSA_C)
#define WITH_PSS

static int sign_pss(mbedtls_pk_context *key, const struct key_call *call, size_t *length) {
#if MBEDTLS_VERSION_MAJOR >= 4
    return mbedtls_pk_sign_ext(MBEDTLS_PK_SIGALG_RSA_PSS, key, MBEDTLS_MD_SHA256, call->input.data,
                               call->input.length, call->output, call->room, length);
#elif MBEDTLS_VERSION_MAJOR == 3
    return mbedtls_pk_sign_ext(MBEDTLS_PK_RSASSA_PSS, key, MBEDTLS_MD_SHA256, call->input.data,
                               call->input.length, call->output, call->room, length WITH_RANDOM);
#else
    mbedtls_rsa_set_padding(mbedtls_pk_rsa(*key), MBEDTLS_RSA_PKCS_V21, MBEDTLS_MD_SHA256);
    return sign(key, call, length);
#endif
}

static int verify_pss(mbedtls_pk_context *key, struct driver_bytes digest, struct driver_bytes signature) {
#if MBEDTLS_VERSION_MAJOR >= 4
    return mbedtls_pk_verify_ext(MBEDTLS_PK_SIGALG_RSA_PSS, key, MBEDTLS_MD_SHA256, digest.data,
                                 digest.length, signature.data, signature.length);
#else
    mbedtls_pk_rsassa_pss_options options = {MBEDTLS_MD_SHA256, (int)digest.length};
    return mbedtls_pk_verify_ext(MBEDTLS_PK_RSASSA_PSS, &options, key, MBEDTLS_MD_SHA256, digest.data,
                                 digest.length, signature.data, signature.length);
#endif
}
#endif

/* A build may read a type of key and yet lack its signatures, as one with ECDH alone does. */
static int lacking_in_pk(int error) {
#if MBEDTLS_VERSION_MAJOR >= 4
    if (error == PSA_ERROR_NOT_SUPPORTED) return DRIVER_LACKING;
#elif defined(MBEDTLS_RSA_C) && !defined(MBEDTLS_PKCS1_V15)
    if (error == MBEDTLS_ERR_RSA_INVALID_PADDING) return DRIVER_LACKING;
#endif
    if (error == MBEDTLS_ERR_PK_TYPE_MISMATCH || error == MBEDTLS_ERR_PK_FEATURE_UNAVAILABLE)
        return DRIVER_LACKING;
    return error;
}

static int verdict(int error) {
    return lacking_in_pk(error) == DRIVER_LACKING ? DRIVER_LACKING : error == 0;
}

int driver_signer_do(driver_signer *signer, const struct key_call *call) {
    struct driver_bytes input = call->input, signature = call->signature;
    size_t length = 0;
    int error;
    switch (call->operation) {
    case KEY_SIGN: error = sign(&signer->private_key, call, &length); break;
    case KEY_VERIFY:
        return verdict(mbedtls_pk_verify(&signer->public_key, MBEDTLS_MD_SHA256, input.data, input.length,
                                         signature.data, signature.length));
#if defined(WITH_PSS)
    case KEY_SIGN_PSS: error = sign_pss(&signer->private_key, call, &length); break;
    case KEY_VERIFY_PSS: return verdict(verify_pss(&signer->public_key, input, signature));
#endif
/* Version 4 has no RSA key exchange. */
#if MBEDTLS_VERSION_MAJOR < 4
    case KEY_ENCRYPT:
        error = mbedtls_pk_encrypt(&signer->public_key, input.data, input.length, call->output, &length,
                                   call->room WITH_RANDOM);
        break;
    case KEY_DECRYPT:
        error = mbedtls_pk_decrypt(&signer->private_key, input.data, input.length, call->output, &length,
                                   call->room WITH_RANDOM);
        break;
#endif
    default: return DRIVER_LACKING;
    }
    return count_unless(lacking_in_pk(error), length);
}

int driver_signer_free(driver_signer *signer) {
    mbedtls_pk_free(&signer->private_key);
    mbedtls_pk_free(&signer->public_key);
    free(signer);
    return 0;
}

#else /* A build for pre-shared keys alone. */

int driver_signer_new(const char *name, int bits, driver_signer **signer) {
    (void)name, (void)bits, (void)signer;
    return DRIVER_LACKING;
}

int driver_signer_import(const char *name, const struct driver_bytes *private_key,
                         const struct driver_bytes *public_key, driver_signer **signer) {
    (void)name, (void)private_key, (void)public_key, (void)signer;
    return DRIVER_LACKING;
}

int driver_signer_do(driver_signer *signer, const struct key_call *call) {
    (void)signer, (void)call;
    return DRIVER_LACKING;
}

int driver_signer_free(driver_signer *signer) {
    free(signer);
    return 0;
}

#endif
