/* Who each end of a wolfSSL connection is, and whom it believes. */
#include "shared.h"

/* wolfSSL hands its callbacks a connection, whose reader's context is our session. */
#define SESSION_OF(library) ((driver_session *)wolfSSL_GetIOReadCtx(library))

#ifndef NO_CERTS
static int load_chain(driver_context *context, struct driver_failure *failure)
{
    struct driver_certificates chain = context->setup->chain;
    size_t length = 0;
    for (size_t index = 0; index < chain.count; index++)
        length += chain.items[index].length;
    unsigned char *joined = malloc(length), *end = joined;
    if (!joined)
        return refuse(failure, MEMORY_E, "read the certificates");
    for (size_t index = 0; index < chain.count; end += chain.items[index++].length)
        memcpy(end, chain.items[index].data, chain.items[index].length);
    int outcome = wolfSSL_CTX_use_certificate_chain_buffer_format(
        context->library, joined, (long)length, WOLFSSL_FILETYPE_ASN1);
    free(joined);
    REQUIRE(outcome, "read the certificates");
    return DRIVER_OK;
}

static int load_raw_key(driver_context *context, struct driver_failure *failure)
{
#ifdef CAN_USE_RAW_KEYS
    static const char raw = WOLFSSL_CERT_TYPE_RPK;
    struct driver_bytes key = context->setup->public_key;
    REQUIRE(wolfSSL_CTX_set_server_cert_type(context->library, &raw, 1), "ask for a raw key");
    if (context->is_server)
        REQUIRE(wolfSSL_CTX_use_certificate_buffer(context->library, key.data, (long)key.length,
                                                   WOLFSSL_FILETYPE_ASN1),
                "read the public key");
    else if (key.length > 0)
        REQUIRE(wolfSSL_CTX_set_expected_rpk(context->library, key.data, (unsigned)key.length),
                "read the public key");
    return DRIVER_OK;
#else
    (void)context;
    return refuse(failure, NOT_COMPILED_IN, "ask for a raw key");
#endif
}

static void allow_weak_keys(WOLFSSL_CTX *library)
{
    enum { LEAST_BITS = 1024 };
#ifndef NO_RSA
    wolfSSL_CTX_SetMinRsaKey_Sz(library, LEAST_BITS);
#endif
#ifndef NO_DH
    wolfSSL_CTX_SetMinDhKey_Sz(library, LEAST_BITS);
#endif
    (void)library;
}

int wolf_load_credentials(driver_context *context, struct driver_failure *failure)
{
    const struct driver_setup *setup = context->setup;
    int verifies = setup->verifies;
    if (setup->allows_weak)
        allow_weak_keys(context->library);
    if (setup->uses_raw_key) {
        if (load_raw_key(context, failure))
            return DRIVER_FAILED;
        verifies = !context->is_server && setup->public_key.length > 0;
    } else if (setup->chain.count > 0 && load_chain(context, failure)) {
        return DRIVER_FAILED;
    }
    if (setup->key.length > 0)
        REQUIRE(wolfSSL_CTX_use_PrivateKey_buffer(context->library, setup->key.data,
                                                  (long)setup->key.length, WOLFSSL_FILETYPE_ASN1),
                "read the private key");
    for (size_t index = 0; index < setup->trusted.count; index++) {
        struct driver_bytes root = setup->trusted.items[index];
        wolfSSL_CTX_load_verify_buffer(context->library, root.data, (long)root.length,
                                       WOLFSSL_FILETYPE_ASN1);
    }
    int demands = context->is_server ? WOLFSSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
    wolfSSL_CTX_set_verify(context->library,
                           verifies ? WOLFSSL_VERIFY_PEER | demands : WOLFSSL_VERIFY_NONE, NULL);
    return DRIVER_OK;
}

#ifdef WOLFSSL_ALWAYS_VERIFY_CB
/* Never overrides an error: wolfSSL reports only one, which may hide another. */
static int check_name(int is_good, WOLFSSL_X509_STORE_CTX *store)
{
    driver_session *session = store->userCtx;
    if (!is_good || store->error_depth > 0)
        return is_good;
    if (store->totalCerts > 0 &&
        host_accepts_name(session->link, store->certs[0].buffer, store->certs[0].length))
        return 1;
    session->has_wrong_name = 1;
    return 0;
}
#endif

int wolf_expect_name(driver_session *session)
{
    const struct driver_setup *setup = session->context->setup;
    if (!setup->verifies || setup->uses_raw_key)
        return DRIVER_OK;
    if (setup->verifies_server_name &&
        wolfSSL_check_domain_name(session->library, setup->server_name) == WOLFSSL_SUCCESS)
        return DRIVER_OK;
#ifdef WOLFSSL_ALWAYS_VERIFY_CB
    wolfSSL_set_verify(session->library, WOLFSSL_VERIFY_PEER, check_name);
    wolfSSL_SetCertCbCtx(session->library, session);
    return DRIVER_OK;
#else
    return refuse(session->failure, 0,
                  "verify an address, or a name that is not sent, without WOLFSSL_ALWAYS_VERIFY_CB");
#endif
}
#else
int wolf_load_credentials(driver_context *context, struct driver_failure *failure)
{
    (void)context, (void)failure;
    return DRIVER_OK;
}

int wolf_expect_name(driver_session *session)
{
    (void)session;
    return DRIVER_OK;
}
#endif

#ifndef NO_PSK
/* Each returns the key's length, or 0 for no key. */
static unsigned copy_psk(const struct driver_setup *setup, unsigned char *key, unsigned size)
{
    if (setup->psk.length > size)
        return 0;
    memcpy(key, setup->psk.data, setup->psk.length);
    return (unsigned)setup->psk.length;
}

static unsigned give_psk(WOLFSSL *library, const char *hint, char *identity,
                         unsigned identity_size, unsigned char *key, unsigned key_size)
{
    const struct driver_setup *setup = SESSION_OF(library)->context->setup;
    (void)hint;
    if (setup->psk_identity.length >= identity_size)
        return 0;
    memcpy(identity, setup->psk_identity.data, setup->psk_identity.length + 1);
    return copy_psk(setup, key, key_size);
}

static unsigned find_psk(WOLFSSL *library, const char *identity, unsigned char *key, unsigned size)
{
    driver_session *session = SESSION_OF(library);
    const struct driver_setup *setup = session->context->setup;
    if (strcmp(identity, (const char *)setup->psk_identity.data) != 0)
        return 0;
    session->took_psk = 1;
    return copy_psk(setup, key, size);
}

#ifdef WOLFSSL_TLS13
/* wolfSSL ties a PSK to one suite. An outside PSK has SHA-256 (RFC 8446 section 4.2.11). */
static const char *psk_suite(WOLFSSL *library)
{
    enum { AES_128_GCM = 0x1301, AES_256_GCM = 0x1302 };
    for (const uint16_t *suite = SESSION_OF(library)->context->setup->suites.items; *suite; suite++)
        if (*suite >> 8 == AES_128_GCM >> 8 && *suite != AES_256_GCM)
            return wolf_suite_name(*suite);
    return wolf_suite_name(AES_128_GCM);
}

static unsigned give_tls13_psk(WOLFSSL *library, const char *hint, char *identity,
                               unsigned identity_size, unsigned char *key, unsigned key_size,
                               const char **suite)
{
    *suite = psk_suite(library);
    return give_psk(library, hint, identity, identity_size, key, key_size);
}

static unsigned find_tls13_psk(WOLFSSL *library, const char *identity, unsigned char *key,
                               unsigned size, const char **suite)
{
    *suite = psk_suite(library);
    return find_psk(library, identity, key, size);
}
#endif
#endif

void wolf_offer_psk(driver_session *session)
{
#ifndef NO_PSK
    if (session->context->setup->psk.length == 0)
        return;
    wolfSSL_set_psk_client_callback(session->library, give_psk);
#ifdef WOLFSSL_TLS13
    wolfSSL_set_psk_client_tls13_callback(session->library, give_tls13_psk);
#endif
#endif
    (void)session;
}

void wolf_accept_psk(driver_context *context)
{
#ifndef NO_PSK
    if (context->setup->psk.length == 0)
        return;
    wolfSSL_CTX_set_psk_server_callback(context->library, find_psk);
#ifdef WOLFSSL_TLS13
    wolfSSL_CTX_set_psk_server_tls13_callback(context->library, find_tls13_psk);
#endif
#endif
    (void)context;
}
