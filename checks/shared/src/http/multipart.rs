//! `multipart/form-data` bodies. They are made in memory, so that a request can be sent again.

use bytes::Bytes;
use setpiece_common::redact::Redactor;
use setpiece_common::text::{sha256_hex, shell_quoted};

/// A field or a file.
#[derive(Debug, Clone)]
pub struct FormPart {
    pub name: String,
    pub content: Bytes,
    /// The name that the server is told. It makes the part a file.
    pub file_name: Option<String>,
    pub content_type: Option<String>,
    /// Where the content was read from.
    pub path: Option<String>,
}

/// Gives the `Content-Type` and the body.
pub(super) fn encode(parts: &[FormPart]) -> (String, Vec<u8>) {
    // No content can hold its own hash, so no part can end itself early.
    let hashes: String = parts.iter().map(|part| sha256_hex(&part.content)).collect();
    let boundary = format!("setpiece-{}", &sha256_hex(hashes)[..32]);

    let mut body = Vec::new();
    for part in parts {
        let mut head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"",
            escaped(&part.name)
        );
        if let Some(file_name) = &part.file_name {
            head += &format!("; filename=\"{}\"", escaped(file_name));
        }
        if let Some(content_type) = &part.content_type {
            head += &format!(
                "\r\nContent-Type: {}",
                content_type.replace(['\r', '\n'], " ")
            );
        }
        body.extend_from_slice(head.as_bytes());
        body.extend_from_slice(b"\r\n\r\n");
        body.extend_from_slice(&part.content);
        body.extend_from_slice(b"\r\n");
    }
    body.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
    (format!("multipart/form-data; boundary={boundary}"), body)
}

/// As the HTML standard has browsers escape a name.
fn escaped(name: &str) -> String {
    name.replace('"', "%22")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

impl FormPart {
    pub(super) fn curl_option(&self, redactor: &Redactor) -> String {
        let text = || redactor.text(&String::from_utf8_lossy(&self.content));
        if self.file_name.is_none() && self.content_type.is_none() {
            return format!(
                "--form-string {}",
                shell_quoted(&format!("{}={}", self.name, text()))
            );
        }
        let quoted =
            |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        let mut field = match &self.path {
            Some(path) => format!("{}=@{}", self.name, quoted(path)),
            None => format!("{}={}", self.name, quoted(&text())),
        };
        if let Some(file_name) = &self.file_name {
            field += &format!(";filename={}", quoted(&redactor.text(file_name)));
        }
        if let Some(content_type) = &self.content_type {
            field += &format!(";type={content_type}");
        }
        format!("-F {}", shell_quoted(&field))
    }
}
