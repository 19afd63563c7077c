//! rustls's errors in our terms, and in OpenSSL's words where the cause is the same.

use rustls::{AlertDescription, CertificateError, InvalidMessage};

use crate::Error;

impl From<rustls::Error> for Error {
    fn from(error: rustls::Error) -> Self {
        use InvalidMessage::{InvalidContentType, UnknownProtocolVersion};
        match error {
            rustls::Error::AlertReceived(AlertDescription::CloseNotify) => Self::Closed,
            rustls::Error::AlertReceived(alert) => Self::alert(alert.into()),
            rustls::Error::InvalidMessage(InvalidContentType | UnknownProtocolVersion) => {
                Self::NotTls
            }
            rustls::Error::InvalidCertificate(reason) => of_certificate(reason),
            error => Self::Protocol(error.to_string()),
        }
    }
}

fn of_certificate(reason: CertificateError) -> Error {
    use CertificateError::*;
    Error::Certificate(match &reason {
        Expired | ExpiredContext { .. } => {
            return Error::CertificateDates("certificate has expired");
        }
        NotValidYet | NotValidYetContext { .. } => {
            return Error::CertificateDates("certificate is not yet valid");
        }
        UnknownIssuer => "unable to get local issuer certificate",
        NotValidForNameContext { presented, .. } if presented.is_empty() => {
            return Error::CertificateForm(
                "it has no subject alternative name, and rustls never reads the common name",
            );
        }
        NotValidForName | NotValidForNameContext { .. } => "hostname mismatch",
        BadSignature => "a signature is wrong",
        InvalidPurpose | InvalidPurposeContext { .. } => "unsuitable certificate purpose",
        ApplicationVerificationFailure => "the server's key is not the expected one",
        UnsupportedSignatureAlgorithmContext { .. }
        | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            return Error::CertificateForm("rustls lacks the algorithm of a signature or a key");
        }
        Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::CaUsedAsEndEntity) => {
                return Error::CertificateForm(
                    "it is marked CA:TRUE, which rustls allows only for an issuer. `openssl req \
                     -x509` marks it so unless given `-addext basicConstraints=CA:FALSE`",
                );
            }
            Some(webpki::Error::UnsupportedCertVersion) => {
                return Error::Protocol("rustls reads only X.509 version 3 certificates".into());
            }
            Some(webpki::Error::EndEntityUsedAsCa) => "invalid CA certificate",
            Some(webpki::Error::NameConstraintViolation) => "permitted subtree violation",
            Some(webpki::Error::PathLenConstraintViolated) => "path length constraint exceeded",
            Some(webpki::Error::MaximumPathDepthExceeded) => "certificate chain too long",
            _ => return Error::Protocol(format!("rustls refuses the certificate: {other}")),
        },
        _ => return Error::Protocol(format!("rustls refuses the certificate: {reason}")),
    })
}
