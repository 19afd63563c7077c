/* The stand-alone client's wolfSSL. */
#include <stdio.h>
#include <stdlib.h>

#include <wolfssl/options.h>
#include <wolfssl/ssl.h>

#include "client.h"

static WOLFSSL_CTX *context;
static WOLFSSL *tls;
static int shares_key;

static int check(int result, const char *step)
{
    if (result <= 0) {
        fprintf(stderr, "%s: %d\n", step, tls ? wolfSSL_get_error(tls, result) : result);
        exit(1);
    }
    return result;
}

void client_configure(const char *authority_file, int is_tls13)
{
    const char *suite = is_tls13 ? "TLS13-AES128-GCM-SHA256" : "ECDHE-ECDSA-AES128-GCM-SHA256";

    check(wolfSSL_Init(), "start");
    context = wolfSSL_CTX_new(is_tls13 ? wolfTLSv1_3_client_method() : wolfTLSv1_2_client_method());
    check(wolfSSL_CTX_load_verify_locations(context, authority_file, NULL), "authority");
    wolfSSL_CTX_set_verify(context, WOLFSSL_VERIFY_PEER, NULL);
    check(wolfSSL_CTX_set_cipher_list(context, suite), "suite");
    check(wolfSSL_CTX_UseSupportedCurve(context, WOLFSSL_ECC_X25519), "group");
    check(wolfSSL_CTX_UseSupportedCurve(context, WOLFSSL_ECC_SECP256R1), "curve");
    check(wolfSSL_CTX_UseSNI(context, WOLFSSL_SNI_HOST_NAME, "localhost", 9), "SNI");
    shares_key = is_tls13;
}

void client_open(int *socket)
{
    tls = wolfSSL_new(context);
    check(wolfSSL_set_fd(tls, *socket), "socket");
    check(wolfSSL_check_domain_name(tls, "localhost"), "name");
    if (shares_key)
        check(wolfSSL_UseKeyShare(tls, WOLFSSL_ECC_X25519), "key share");
    check(wolfSSL_connect(tls), "handshake");
}

void client_write(const char *bytes, size_t length)
{
    check(wolfSSL_write(tls, bytes, (int)length), "write");
}

size_t client_read(char *buffer, size_t size)
{
    return (size_t)check(wolfSSL_read(tls, buffer, (int)size), "read");
}

void client_close(void)
{
    wolfSSL_shutdown(tls);
    wolfSSL_free(tls);
}
