/* An Mbed TLS client, for versions 2.28 to 3.6. It resumes nothing. */
#include <mbedtls/ctr_drbg.h>
#include <mbedtls/entropy.h>
#include <mbedtls/net_sockets.h>
#include <mbedtls/ssl.h>
#include <mbedtls/version.h>

#include "steps.c"

static mbedtls_ssl_context tls;

static void tls_open(int socket, int is_tls13, int has_certificate)
{
    static mbedtls_entropy_context entropy;
    static mbedtls_ctr_drbg_context generator;
    static mbedtls_ssl_config config;
    static mbedtls_net_context network;
    static mbedtls_x509_crt authority, certificate;
    static mbedtls_pk_context key;

    mbedtls_entropy_init(&entropy);
    mbedtls_ctr_drbg_init(&generator);
    check(mbedtls_ctr_drbg_seed(&generator, mbedtls_entropy_func, &entropy, NULL, 0), "seed");
    mbedtls_ssl_config_init(&config);
    check(mbedtls_ssl_config_defaults(&config, MBEDTLS_SSL_IS_CLIENT, MBEDTLS_SSL_TRANSPORT_STREAM,
                                      MBEDTLS_SSL_PRESET_DEFAULT), "defaults");
    mbedtls_ssl_conf_rng(&config, mbedtls_ctr_drbg_random, &generator);
    mbedtls_x509_crt_init(&authority);
    check(mbedtls_x509_crt_parse_file(&authority, "ca.pem"), "authority");
    mbedtls_ssl_conf_ca_chain(&config, &authority, NULL);
    mbedtls_x509_crt_init(&certificate);
    check(mbedtls_x509_crt_parse_file(&certificate, "client.pem"), "certificate");
    mbedtls_pk_init(&key);
#if MBEDTLS_VERSION_MAJOR < 3
    check(mbedtls_pk_parse_keyfile(&key, "client.key", NULL), "key");
#else
    check(psa_crypto_init(), "PSA");
    check(mbedtls_pk_parse_keyfile(&key, "client.key", NULL, mbedtls_ctr_drbg_random, &generator),
          "key");
    if (!is_tls13)
        mbedtls_ssl_conf_max_tls_version(&config, MBEDTLS_SSL_VERSION_TLS1_2);
#endif
    if (has_certificate)
        check(mbedtls_ssl_conf_own_cert(&config, &certificate, &key), "identity");
    mbedtls_ssl_init(&tls);
    check(mbedtls_ssl_setup(&tls, &config), "setup");
    check(mbedtls_ssl_set_hostname(&tls, "localhost"), "name");
    network.fd = socket;
    mbedtls_ssl_set_bio(&tls, &network, mbedtls_net_send, mbedtls_net_recv, NULL);
    check(mbedtls_ssl_handshake(&tls), "handshake");
}

static int tls_write(const unsigned char *bytes, size_t length)
{
    return mbedtls_ssl_write(&tls, bytes, length);
}

static int tls_read(unsigned char *bytes, size_t room)
{
    int count;

    while ((count = mbedtls_ssl_read(&tls, bytes, room)) == MBEDTLS_ERR_SSL_WANT_READ)
        continue;
    return count;
}

static void tls_update(void)
{
    check(-1, "a key update, which Mbed TLS does not have,");
}

static void tls_alert(void)
{
    mbedtls_ssl_close_notify(&tls);
}

static void tls_end(void)
{
    mbedtls_ssl_free(&tls);
}
