//! Why a request failed, in words for the person who can mend it.

use std::error::Error;

use rustls::CertificateError;

/// Why a request failed. reqwest's own message is left out, since it repeats the URL with its query.
pub fn cause(error: &reqwest::Error) -> String {
    let mut cause: &(dyn Error + 'static) = error;
    while let Some(inner) = inner_error(cause) {
        cause = inner;
    }
    if cause.is::<reqwest::Error>() {
        return "no detail".into();
    }
    match cause.downcast_ref() {
        Some(rustls::Error::General(message)) => message.clone(),
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            "its certificate is not trusted; set SSL_CERT_FILE to a file that holds that certificate or its CA's".into()
        }
        _ => cause.to_string(),
    }
}

/// The `source` of an I/O error skips the error that it wraps, and TLS errors are wrapped so.
fn inner_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<std::io::Error>() {
        Some(io_error) => Some(io_error.get_ref()?),
        None => error.source(),
    }
}
