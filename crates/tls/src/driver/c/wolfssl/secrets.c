/* The secrets of a wolfSSL connection, by whichever way the build has to them. */
#include "shared.h"

#if defined(CAN_READ_SESSIONS) && !defined(OPENSSL_EXTRA)
#include <wolfssl/internal.h>
#endif

#if defined(WOLFSSL_TLS13) && (defined(HAVE_SECRET_CALLBACK) || defined(HAVE_PK_CALLBACKS))
/* In the order of enum Tls13Secret, with the labels of RFC 8446 section 7.1. */
static const struct {
    const char *in_key_log;
    const char *in_schedule;
} SECRETS[] = {
    {"CLIENT_EARLY_TRAFFIC_SECRET", "c e traffic"},
    {"CLIENT_HANDSHAKE_TRAFFIC_SECRET", "c hs traffic"},
    {"SERVER_HANDSHAKE_TRAFFIC_SECRET", "s hs traffic"},
    {"CLIENT_TRAFFIC_SECRET_0", "c ap traffic"},
    {"SERVER_TRAFFIC_SECRET_0", "s ap traffic"},
};
enum { SECRET_COUNT = sizeof SECRETS / sizeof *SECRETS };
#endif

#if defined(WOLFSSL_TLS13) && defined(HAVE_SECRET_CALLBACK)
static int take_secret(WOLFSSL *library, int id, const unsigned char *secret, int length,
                       void *session)
{
    (void)library;
    if (id >= 0 && id < SECRET_COUNT)
        host_secret(((driver_session *)session)->link, SECRETS[id].in_key_log, secret,
                    (size_t)length);
    return 0;
}

#elif defined(WOLFSSL_TLS13) && defined(HAVE_PK_CALLBACKS)
#define WATCHES_SCHEDULE
#include <wolfssl/wolfcrypt/kdf.h>

/* The callback is not told its connection. */
static __thread driver_session *current;

/* Debian's build has no callback for secrets, but lets us take this step of the key schedule. */
static int expand(byte *output, word32 length, const byte *secret, word32 secret_length,
                  const byte *protocol, word32 protocol_length, const byte *label,
                  word32 label_length, const byte *info, word32 info_length, int digest, int side)
{
    int code = wc_Tls13_HKDF_Expand_Label(output, length, secret, secret_length, protocol,
                                          protocol_length, label, label_length, info, info_length,
                                          digest);
    (void)side;
    for (int id = 0; id < SECRET_COUNT && code == 0; id++)
        if (strlen(SECRETS[id].in_schedule) == label_length &&
            memcmp(SECRETS[id].in_schedule, label, label_length) == 0)
            host_secret(current->link, SECRETS[id].in_key_log, output, length);
    return code;
}
#endif

void wolf_watch_context(WOLFSSL_CTX *library)
{
#ifdef WATCHES_SCHEDULE
    wolfSSL_CTX_SetHKDFExpandLabelCb(library, expand);
#endif
    (void)library;
}

void wolf_watch_session(driver_session *session)
{
#if defined(WOLFSSL_TLS13) && defined(HAVE_SECRET_CALLBACK)
    wolfSSL_set_tls13_secret_cb(session->library, take_secret, session);
#endif
    (void)session;
}

void wolf_enter(driver_session *session)
{
#ifdef WATCHES_SCHEDULE
    current = session;
#endif
    (void)session;
}

void wolf_give_master_secret(driver_session *session)
{
#ifdef CAN_READ_SESSIONS
    unsigned char secret[48];
    WOLFSSL_SESSION *saved = wolfSSL_get1_session(session->library);
    if (!saved)
        return;
#ifdef OPENSSL_EXTRA
    wolfSSL_SESSION_get_master_key(saved, secret, sizeof secret);
#else
    memcpy(secret, saved->masterSecret, sizeof secret);
#endif
    wolfSSL_SESSION_free(saved);
    host_secret(session->link, "CLIENT_RANDOM", secret, sizeof secret);
#endif
    (void)session;
}

void wolf_read_ticket(const WOLFSSL_SESSION *ticket, struct driver_ticket_facts *facts)
{
#if defined(CAN_READ_SESSIONS) && defined(OPENSSL_EXTRA)
    facts->lifetime_s = (uint32_t)wolfSSL_SESSION_get_ticket_lifetime_hint(ticket);
#ifdef CAN_USE_EARLY_DATA
    facts->early_data_bytes = wolfSSL_SESSION_get_max_early_data(ticket);
#endif
#elif defined(CAN_READ_SESSIONS)
    facts->lifetime_s = ticket->timeout;
#ifdef CAN_USE_EARLY_DATA
    facts->early_data_bytes = ticket->maxEarlyDataSz;
#endif
#endif
    (void)ticket, (void)facts;
}
