/* A TLS 1.2 client as firmware would write it. It fetches 5,000 bytes from the lab server on
 * loopback, and prints what it saw as JSON.
 *
 * Usage: client PORT ca CA_FILE
 *        client PORT mutual CA_FILE IDENTITY_FILE
 *        client PORT psk IDENTITY KEY_TEXT
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include <mbedtls/error.h>

#include "mbedtls_config.c"

static const char REQUEST[] = "GET /get_response?size=5000 HTTP/1.1\r\nHost: localhost\r\n\r\n";
enum { BODY_BYTES = 5000 };

static long sent_bytes, received_bytes;

static int check(int result, const char *step)
{
    if (result < 0) {
        char reason[200];
        mbedtls_strerror(result, reason, sizeof reason);
        fprintf(stderr, "%s: %s\n", step, reason);
        exit(1);
    }
    return result;
}

static int counted_send(void *socket, const unsigned char *bytes, size_t length)
{
    int count = mbedtls_net_send(socket, bytes, length);
    sent_bytes += count > 0 ? count : 0;
    return count;
}

static int counted_receive(void *socket, unsigned char *bytes, size_t length)
{
    int count = mbedtls_net_recv(socket, bytes, length);
    received_bytes += count > 0 ? count : 0;
    return count;
}

static void set_credentials(const char *mode, char **arguments)
{
    if (strcmp(mode, "psk") == 0) {
        const char *identity = arguments[0], *secret = arguments[1];
        check(mbedtls_ssl_conf_psk(&config, (const unsigned char *)secret, strlen(secret),
                                   (const unsigned char *)identity, strlen(identity)), "psk");
        return;
    }
    trust(arguments[0]);
    if (strcmp(mode, "mutual") == 0)
        identify(arguments[1], arguments[1]);
}

/* Returns the length of the reply's body. */
static size_t fetch(mbedtls_ssl_context *tls)
{
    static char reply[2 * BODY_BYTES];
    size_t length = 0;
    const char *blank_line = NULL;

    check(mbedtls_ssl_write(tls, (const unsigned char *)REQUEST, strlen(REQUEST)), "write");
    while (!blank_line || strlen(blank_line + 4) < BODY_BYTES) {
        int count = mbedtls_ssl_read(tls, (unsigned char *)reply + length, sizeof reply - 1 - length);
        length += check(count ? count : MBEDTLS_ERR_SSL_CONN_EOF, "read");
        blank_line = strstr(reply, "\r\n\r\n");
    }
    return strlen(blank_line + 4);
}

int main(int count, char **arguments)
{
    mbedtls_ssl_context tls;
    mbedtls_net_context socket;
    unsigned char rest[256];

    if (count < 4)
        return 2;
    configure();
    set_credentials(arguments[2], arguments + 3);
    set_up(&tls);
    mbedtls_net_init(&socket);
    check(mbedtls_net_connect(&socket, "127.0.0.1", arguments[1], MBEDTLS_NET_PROTO_TCP), "connect");
    mbedtls_ssl_set_bio(&tls, &socket, counted_send, counted_receive, NULL);
    check(mbedtls_ssl_handshake(&tls), "handshake");
    size_t body_bytes = fetch(&tls);

    /* Reading to the end makes the counts cover the whole connection. */
    check(mbedtls_ssl_close_notify(&tls), "close");
    shutdown(socket.fd, SHUT_WR);
    while (counted_receive(&socket, rest, sizeof rest) > 0)
        continue;

    printf("{\"cipher_id\":%d,\"body_bytes\":%zu,\"sent_bytes\":%ld,\"received_bytes\":%ld}\n",
           mbedtls_ssl_get_ciphersuite_id(mbedtls_ssl_get_ciphersuite(&tls)), body_bytes,
           sent_bytes, received_bytes);
    return 0;
}
