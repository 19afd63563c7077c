/* It turns on no module, so it is read after the default configuration. */
#define MBEDTLS_SSL_IN_CONTENT_LEN 2048
