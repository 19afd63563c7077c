/* An Mbed TLS client, for versions 2.28 to 3.6. It resumes nothing. */
#include "mbedtls_config.c"
#include "steps.c"

static mbedtls_ssl_context tls;

static void tls_open(int socket, int is_tls13, int has_certificate)
{
    static mbedtls_net_context network;

    configure();
    trust("ca.pem");
    if (has_certificate)
        identify("client.pem", "client.key");
#if MBEDTLS_VERSION_MAJOR >= 3
    if (!is_tls13)
        mbedtls_ssl_conf_max_tls_version(&config, MBEDTLS_SSL_VERSION_TLS1_2);
#endif
    set_up(&tls);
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
