/* A GnuTLS client. Each connection resumes the one before, where it can. */
#include <gnutls/gnutls.h>

#include "steps.c"

static gnutls_session_t session;
static gnutls_datum_t earlier;

static void tls_open(int socket, int is_tls13, int has_certificate)
{
    gnutls_certificate_credentials_t credentials;

    check(gnutls_certificate_allocate_credentials(&credentials), "credentials");
    if (has_certificate)
        check(gnutls_certificate_set_x509_key_file(credentials, "client.pem", "client.key",
                                                   GNUTLS_X509_FMT_PEM), "certificate");
    check(gnutls_init(&session, GNUTLS_CLIENT), "session");
    check(gnutls_priority_set_direct(session, is_tls13 ? "NORMAL" : "NORMAL:-VERS-TLS1.3", NULL),
          "priority");
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials);
    if (earlier.size > 0)
        gnutls_session_set_data(session, earlier.data, earlier.size);
    gnutls_transport_set_int(session, socket);
    check(gnutls_handshake(session), "handshake");
}

static int tls_write(const unsigned char *bytes, size_t length)
{
    return gnutls_record_send(session, bytes, length);
}

static int tls_read(unsigned char *bytes, size_t room)
{
    int count;

    while ((count = gnutls_record_recv(session, bytes, room)) == GNUTLS_E_AGAIN)
        continue;
    return count;
}

static void tls_update(void)
{
    check(gnutls_session_key_update(session, GNUTLS_KU_PEER), "key update");
}

/* It waits for the server's alert too. */
static void tls_alert(void)
{
    gnutls_bye(session, GNUTLS_SHUT_RDWR);
}

static void tls_end(void)
{
    gnutls_session_get_data2(session, &earlier);
}
