/* Preloaded into a server that uses OpenSSL, this appends its secrets to SSLKEYLOGFILE. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <openssl/ssl.h>

static FILE *keys;

/* nginx clears its environment once it has started. */
__attribute__((constructor)) static void open_log(void)
{
    keys = fopen(getenv("SSLKEYLOGFILE"), "a");
}

static void write_line(const SSL *ssl, const char *line)
{
    fprintf(keys, "%s\n", line);
    fflush(keys);
}

SSL *SSL_new(SSL_CTX *context)
{
    SSL *(*next)(SSL_CTX *) = dlsym(RTLD_NEXT, "SSL_new");

    SSL_CTX_set_keylog_callback(context, write_line);
    return next(context);
}
