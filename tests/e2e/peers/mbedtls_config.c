/* The configuration of an Mbed TLS client, for versions 2.28 to 4. */
#include <mbedtls/net_sockets.h>
#include <mbedtls/ssl.h>
#include <mbedtls/version.h>
#if MBEDTLS_VERSION_MAJOR < 4
#include <mbedtls/ctr_drbg.h>
#include <mbedtls/entropy.h>

static mbedtls_entropy_context entropy;
static mbedtls_ctr_drbg_context generator;
#endif

/* The file that includes this one defines it, to exit if the result is negative. */
static int check(int result, const char *step);

static mbedtls_ssl_config config;

static void configure(void)
{
#if MBEDTLS_VERSION_MAJOR >= 3
    check(psa_crypto_init(), "PSA");
#endif
    mbedtls_ssl_config_init(&config);
    check(mbedtls_ssl_config_defaults(&config, MBEDTLS_SSL_IS_CLIENT, MBEDTLS_SSL_TRANSPORT_STREAM,
                                      MBEDTLS_SSL_PRESET_DEFAULT), "defaults");
#if MBEDTLS_VERSION_MAJOR < 4
    mbedtls_entropy_init(&entropy);
    mbedtls_ctr_drbg_init(&generator);
    check(mbedtls_ctr_drbg_seed(&generator, mbedtls_entropy_func, &entropy, NULL, 0), "seed");
    mbedtls_ssl_conf_rng(&config, mbedtls_ctr_drbg_random, &generator);
#endif
    mbedtls_ssl_conf_authmode(&config, MBEDTLS_SSL_VERIFY_REQUIRED);
}

static void trust(const char *authority_file)
{
    static mbedtls_x509_crt authority;

    mbedtls_x509_crt_init(&authority);
    check(mbedtls_x509_crt_parse_file(&authority, authority_file), "authority");
    mbedtls_ssl_conf_ca_chain(&config, &authority, NULL);
}

static void identify(const char *certificate_file, const char *key_file)
{
    static mbedtls_x509_crt certificate;
    static mbedtls_pk_context key;

    mbedtls_x509_crt_init(&certificate);
    check(mbedtls_x509_crt_parse_file(&certificate, certificate_file), "certificate");
    mbedtls_pk_init(&key);
#if MBEDTLS_VERSION_MAJOR != 3
    check(mbedtls_pk_parse_keyfile(&key, key_file, NULL), "key");
#else
    check(mbedtls_pk_parse_keyfile(&key, key_file, NULL, mbedtls_ctr_drbg_random, &generator), "key");
#endif
    check(mbedtls_ssl_conf_own_cert(&config, &certificate, &key), "identity");
}

/* Readies a connection to localhost, once the configuration is whole. */
static void set_up(mbedtls_ssl_context *tls)
{
    mbedtls_ssl_init(tls);
    check(mbedtls_ssl_setup(tls, &config), "setup");
    check(mbedtls_ssl_set_hostname(tls, "localhost"), "name");
}
