/* The stand-alone client's Mbed TLS, for versions 2.28 to 4. */
#include <stdio.h>
#include <stdlib.h>

#include "../../peers/mbedtls_config.c"
#include "client.h"

static mbedtls_ssl_context *tls;
static mbedtls_net_context transport;

static int check(int result, const char *step)
{
    if (result < 0) {
        fprintf(stderr, "%s: -0x%04x\n", step, -result);
        exit(1);
    }
    return result;
}

void client_configure(const char *authority_file, int is_tls13)
{
    static int suites[2] = {MBEDTLS_TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256};

    configure();
    trust(authority_file);
#if MBEDTLS_VERSION_MAJOR < 3
    static const mbedtls_ecp_group_id curves[] = {MBEDTLS_ECP_DP_CURVE25519,
                                                  MBEDTLS_ECP_DP_SECP256R1, MBEDTLS_ECP_DP_NONE};
    check(-is_tls13, "TLS 1.3");
    mbedtls_ssl_conf_curves(&config, curves);
#else
    static const uint16_t groups[] = {MBEDTLS_SSL_IANA_TLS_GROUP_X25519,
                                      MBEDTLS_SSL_IANA_TLS_GROUP_SECP256R1, 0};
    int version = is_tls13 ? MBEDTLS_SSL_VERSION_TLS1_3 : MBEDTLS_SSL_VERSION_TLS1_2;
    if (is_tls13)
        suites[0] = MBEDTLS_TLS1_3_AES_128_GCM_SHA256;
    mbedtls_ssl_conf_groups(&config, groups);
    mbedtls_ssl_conf_min_tls_version(&config, version);
    mbedtls_ssl_conf_max_tls_version(&config, version);
#endif
    mbedtls_ssl_conf_ciphersuites(&config, suites);
}

void client_open(int *socket)
{
    tls = malloc(sizeof *tls);
    set_up(tls);
    transport.fd = *socket;
    mbedtls_ssl_set_bio(tls, &transport, mbedtls_net_send, mbedtls_net_recv, NULL);
    check(mbedtls_ssl_handshake(tls), "handshake");
}

void client_write(const char *bytes, size_t length)
{
    check(mbedtls_ssl_write(tls, (const unsigned char *)bytes, length), "write");
}

size_t client_read(char *buffer, size_t size)
{
    int count = mbedtls_ssl_read(tls, (unsigned char *)buffer, size);
    return check(count ? count : MBEDTLS_ERR_SSL_CONN_EOF, "read");
}

void client_close(void)
{
    check(mbedtls_ssl_close_notify(tls), "close");
    mbedtls_ssl_free(tls);
    free(tls);
}
