/* A small device's settings: a TLS 1.3 client with P-256, on a board with its own clock,
 * allocator, entropy, operating system and assembly. */
#define NO_WOLFSSL_SERVER
#define WOLFSSL_TLS13
#define WOLFSSL_NO_TLS12
#define NO_OLD_TLS
#define NO_SESSION_CACHE
#define HAVE_TLS_EXTENSIONS
#define HAVE_SUPPORTED_CURVES
#define HAVE_SNI

#define HAVE_AESGCM
#define HAVE_HKDF
#define HAVE_ECC
#define ECC_USER_CURVES
#define ECC_TIMING_RESISTANT
#define WOLFSSL_SP_MATH
#define WOLFSSL_HAVE_SP_ECC
#define WOLFSSL_SP_SMALL
#define WOLFSSL_SP_ASM
#define WOLFSSL_SP_ARM_CORTEX_M_ASM
#define NO_RSA
#define NO_DH
#define NO_DSA
#define NO_DES3
#define NO_MD5
#define NO_PSK
#define NO_PWDBASED

#define SINGLE_THREADED
#define NO_FILESYSTEM
#define WOLFSSL_USER_IO
#define USER_TICKS
#define XMALLOC_USER
#define FREERTOS
#define WOLFSSL_LWIP
