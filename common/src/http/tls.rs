//! Which servers' certificates are accepted.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::ext::pkix::{ExtendedKeyUsage, SubjectAltName};

/// It is read at the first handshake. Plain HTTP then works on a machine with no certificates, and
/// does not wait for them: reading them takes longer than a whole `up` on a local endpoint.
static TRUST_STORE: LazyLock<Result<TrustStore, Error>> = LazyLock::new(TrustStore::load);

/// The TLS settings of every HTTP client.
pub fn config() -> ClientConfig {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is our one crypto library"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let verifier = Verifier {
        algorithms: provider.signature_verification_algorithms,
    };
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .expect("ring has cipher suites for the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    config
}

/// The certificates in `SSL_CERT_FILE` and `SSL_CERT_DIR`, or with neither set the system's.
struct TrustStore {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
}

impl TrustStore {
    fn load() -> Result<Self, Error> {
        let found = rustls_native_certs::load_native_certs();
        if found.certs.is_empty() {
            let reason = match found.errors.first() {
                Some(error) => format!(" ({error})"),
                None => String::new(),
            };
            return Err(Error::General(format!(
                "no trusted certificates were found{reason}; install the package ca-certificates, or set SSL_CERT_FILE to a PEM file"
            )));
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found.certs.iter().cloned());
        Ok(Self {
            certificates: found.certs,
            roots,
        })
    }
}

/// Makes the checks of rustls's own verifier, with one difference. `openssl req -x509` marks its
/// certificate as a CA's, which rustls refuses from a server. We accept a certificate that is itself
/// in the trust store, if its dates, its purpose and its name are right.
#[derive(Debug)]
struct Verifier {
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let store = TRUST_STORE.as_ref().map_err(Error::clone)?;
        let parsed = ParsedCertificate::try_from(certificate)?;
        let chain = verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &store.roots,
            intermediates,
            now,
            self.algorithms.all,
        );
        if let Err(error) = chain {
            if store.certificates.contains(certificate) {
                verify_trusted_certificate(certificate, now)?;
            } else if is_self_signed(certificate) {
                // rustls would object to the CA mark, which does not tell anyone what to do.
                return Err(CertificateError::UnknownIssuer.into());
            } else {
                return Err(error);
            }
        }
        verify_server_name(&parsed, server_name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Checks what the verification of a chain would have checked in its first certificate.
fn verify_trusted_certificate(der: &[u8], now: UnixTime) -> Result<(), Error> {
    let unreadable = |_| Error::from(CertificateError::BadEncoding);
    let refuse = |reason: &str| Err(Error::General(format!("its certificate {reason}")));
    let certificate = Certificate::from_der(der).map_err(unreadable)?;
    let content = certificate.tbs_certificate();

    let validity = content.validity();
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return refuse(&format!("is not valid until {}", validity.not_before));
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return refuse(&format!("expired at {}", validity.not_after));
    }

    let purposes = content.get_extension::<ExtendedKeyUsage>();
    if let Some((_, purposes)) = purposes.map_err(unreadable)?
        && !purposes.0.contains(&ID_KP_SERVER_AUTH)
    {
        return refuse("is not for a server: its extendedKeyUsage lacks serverAuth");
    }
    let names = content.get_extension::<SubjectAltName>();
    if names.map_err(unreadable)?.is_none() {
        return refuse("names no host; make it with `-addext subjectAltName=DNS:HOST`");
    }
    Ok(())
}

fn is_self_signed(der: &[u8]) -> bool {
    let Ok(certificate) = Certificate::from_der(der) else {
        return false;
    };
    let content = certificate.tbs_certificate();
    content.subject() == content.issuer()
}
