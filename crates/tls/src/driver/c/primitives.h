/*
 * A library's algorithms one by one, as `crypto` times them. ../primitives/ mirrors this file.
 *
 * Algorithms go by the names of `crypto --list`. Each function returns a count of bytes or 0, the
 * library's own negative error code, or DRIVER_LACKING. A driver calls what its library's TLS calls.
 */
#ifndef TLSCOST_PRIMITIVES_H
#define TLSCOST_PRIMITIVES_H

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

#define DRIVER_LACKING INT_MIN
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

enum { NONCE_BYTES = 12, KEM_SECRET_BYTES = 32 };

/* ---- Ciphers, hashes and MACs ---- */

typedef struct driver_transform driver_transform;

enum transform_kind { TRANSFORM_CIPHER, TRANSFORM_AEAD, TRANSFORM_HASH, TRANSFORM_HMAC };

struct transform_setup {
    int kind;
    /* HMAC goes by its hash's name. */
    const char *name;
    int decrypts;
    size_t tag_bytes;
    /* 16 bytes, and the nonce is its last 12. These and `additional` last for ever. */
    const unsigned char *iv;
    struct driver_bytes additional;
};

/* A lack may show only when the key is set. driver_transform_free follows if it is not NULL. */
int driver_transform_new(const struct transform_setup *setup, driver_transform **transform);
int driver_transform_key(driver_transform *transform, const unsigned char *key, size_t length);
/* An AEAD takes a whole message, and the others a piece. `output` has 64 bytes to spare. */
int driver_transform_update(driver_transform *transform, const unsigned char *input, size_t length,
                            unsigned char *output);
/* The same for a hash or a MAC, which then writes its digest and starts again. */
int driver_transform_finish(driver_transform *transform, const unsigned char *input, size_t length,
                            unsigned char *output);
int driver_transform_free(driver_transform *transform);

/* ---- Key pairs ---- */

/* A key for agreement or encapsulation, and one for signing or RSA's transport. */
typedef struct driver_share driver_share;
typedef struct driver_signer driver_signer;

enum key_operation {
    /* A share's. The public key is as TLS 1.3 sends it. */
    KEY_PUBLIC,
    /* The input is the public key for the next two. */
    KEY_SET_PEER,
    KEY_AGREE,
    /* Writes the ciphertext, and then the secret. */
    KEY_ENCAPSULATE,
    KEY_DECAPSULATE,
    /* A signer's. RSA and ECDSA take a SHA-256 digest. */
    KEY_SIGN,
    KEY_SIGN_PSS,
    /* These return 1 for a good signature, and else 0. */
    KEY_VERIFY,
    KEY_VERIFY_PSS,
    KEY_ENCRYPT,
    KEY_DECRYPT
};

struct key_call {
    int operation;
    struct driver_bytes input;
    struct driver_bytes signature;
    unsigned char *output;
    size_t room;
};

/* Makes the key and works out its public part. The free function follows if it is not NULL. */
int driver_share_new(const char *name, driver_share **share);
int driver_share_do(driver_share *share, const struct key_call *call);
int driver_share_free(driver_share *share);

/*
 * `bits` is for "RSA", where 0 only asks whether the build can make keys.
 * Keys on a curve are made by driver_share_new.
 */
int driver_signer_new(const char *name, int bits, driver_signer **signer);
/* RSA and ECDSA keys are in DER: PKCS#1 or SEC 1, and SubjectPublicKeyInfo. The others are raw. */
int driver_signer_import(const char *name, const struct driver_bytes *private_key,
                         const struct driver_bytes *public_key, driver_signer **signer);
int driver_signer_do(driver_signer *signer, const struct key_call *call);
int driver_signer_free(driver_signer *signer);

/* ---- For the drivers ---- */

static inline int is_named(const char *name, const char *wanted) {
    return strcmp(name, wanted) == 0;
}

static inline int begins_with(const char *name, const char *start) {
    return strncmp(name, start, strlen(start)) == 0;
}

static inline int count_unless(int error, size_t count) {
    return error < 0 ? error : (int)count;
}

#endif
