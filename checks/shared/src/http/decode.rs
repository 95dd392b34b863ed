//! Undoing an answer's compression, and finding its charset.

use std::io::Read;
use std::sync::LazyLock;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use regex::Regex;
use ruzstd::decoding::StreamingDecoder;
use setpiece_common::http::{decode, parse_codings};
use setpiece_common::json::regex;

use super::error::SendError;

/// A browser looks this far into a page for its charset.
const PRESCAN_BYTES: usize = 1024;

/// `codings` is the value of `Content-Encoding`. The result may have up to `limit` bytes.
pub(super) fn decompress(mut body: Bytes, codings: &str, limit: usize) -> Result<Bytes, SendError> {
    // The answer to a HEAD has the header, and no body.
    if body.is_empty() {
        return Ok(body);
    }
    for name in codings.rsplit(',') {
        let name = name.trim().to_ascii_lowercase();
        let decoded = if let Some(coding) = parse_codings(&name) {
            decode(&body, &coding, limit)
        } else if name == "zstd" {
            decode_zstd(&body, limit)
        } else {
            // Servers put `identity`, `none` or a charset here, and browsers ignore it.
            continue;
        };
        body = decoded.ok_or(SendError::Damaged(name))?.into();
        if body.len() > limit {
            return Err(SendError::TooLarge { limit });
        }
    }
    Ok(body)
}

/// A body may have several frames, and the decoder reads one. It stops one byte after `limit`.
fn decode_zstd(mut rest: &[u8], limit: usize) -> Option<Vec<u8>> {
    let mut decoded = Vec::new();
    while !rest.is_empty() && decoded.len() <= limit {
        let room = limit + 1 - decoded.len();
        let frame = StreamingDecoder::new(&mut rest).ok()?;
        frame.take(room as u64).read_to_end(&mut decoded).ok()?;
    }
    Some(decoded)
}

/// The type and its charset. Servers put spaces, quotes and commas where the `mime` crate allows none.
pub(super) fn parse_media_type(content_type: &str) -> Option<Mime> {
    let mut pieces = content_type.split([';', ',']);
    let essence = pieces.next()?.trim();
    for piece in pieces {
        if let Some((name, label)) = piece.split_once('=')
            && name.trim().eq_ignore_ascii_case("charset")
            && let Ok(media_type) = format!(
                "{essence}; charset={}",
                label.trim_matches([' ', '\t', '"', '\''])
            )
            .parse()
        {
            return Some(media_type);
        }
    }
    essence.parse().ok()
}

/// Also knows the spellings that Python does, such as `latin-1` and `euc_jp`.
fn encoding_for(label: &str) -> Option<&'static Encoding> {
    let spellings = [
        label.to_owned(),
        label.replace('_', "-"),
        label.replace(['-', '_'], ""),
    ];
    spellings
        .iter()
        .find_map(|it| Encoding::for_label_no_replacement(it.as_bytes()))
}

/// The charset in the `Content-Type`, or else the one that a page or an XML document names itself.
pub(super) fn charset(media_type: Option<&Mime>, body: &[u8]) -> &'static Encoding {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"(?i)<(?:meta\s[^>]*charset|\?xml\s[^>]*encoding)\s*=\s*["']?([a-z0-9_:-]+)"#)
    });
    let Some(media_type) = media_type else {
        return UTF_8;
    };
    if let Some(label) = media_type.get_param(mime::CHARSET) {
        return encoding_for(label.as_str()).unwrap_or(UTF_8);
    }
    let is_markup =
        [mime::HTML, mime::XML].contains(&media_type.suffix().unwrap_or(media_type.subtype()));
    if !is_markup {
        return UTF_8;
    }
    let start = String::from_utf8_lossy(&body[..body.len().min(PRESCAN_BYTES)]);
    DECLARATION
        .captures(&start)
        .and_then(|found| encoding_for(&found[1]))
        // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        .map_or(UTF_8, Encoding::output_encoding)
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    fn bytes(mut reader: impl Read) -> Bytes {
        let mut all = Vec::new();
        reader.read_to_end(&mut all).unwrap();
        all.into()
    }

    #[test]
    fn each_compression_is_undone_up_to_the_limit() {
        let (tea, level) = (&b"tea"[..], Compression::fast());
        let gzip = bytes(GzEncoder::new(tea, level));
        let zstd = |text: &[u8]| compress_to_vec(text, CompressionLevel::Fastest);
        for (codings, body) in [
            ("zstd", [zstd(b"te"), zstd(b"a")].concat().into()),
            ("GZIP", gzip.clone()),
            ("deflate", bytes(ZlibEncoder::new(tea, level))),
            ("deflate", bytes(DeflateEncoder::new(tea, level))),
            ("br", Bytes::from_static(b"\x0b\x01\x80tea\x03")),
            ("gzip, deflate", bytes(ZlibEncoder::new(&gzip[..], level))),
            ("identity", Bytes::from_static(b"tea")),
        ] {
            assert_eq!(decompress(body, codings, 100).unwrap(), tea, "{codings}");
        }
        let nothing = bytes(GzEncoder::new(&b""[..], level));
        assert_eq!(decompress(nothing, "gzip", 100).unwrap(), "");
        let refusal = |body, codings, limit| decompress(body, codings, limit).unwrap_err();
        assert!(matches!(
            refusal(gzip.clone(), "gzip", 2),
            SendError::TooLarge { .. }
        ));
        assert!(matches!(
            refusal(gzip.slice(..14), "gzip", 100),
            SendError::Damaged(_)
        ));
        assert!(matches!(refusal(gzip, "zstd", 100), SendError::Damaged(_)));
    }

    #[test]
    fn the_header_names_the_charset_or_else_the_page_does() {
        let page = br#"<meta http-equiv="Content-Type" content="text/html; charset=Shift_JIS">"#;
        for (content_type, name) in [
            ("application/json; charset=\"ISO-8859-1\"", "windows-1252"),
            ("text/html; charset=utf-8", "UTF-8"),
            ("text/html ; charset=latin-1", "windows-1252"),
            ("text/csv; charset='euc_jp' ; header", "EUC-JP"),
            ("text/html; charset=iso-8859-1, text/html", "windows-1252"),
            ("text/html", "Shift_JIS"),
            ("text/plain", "UTF-8"),
        ] {
            assert_eq!(
                charset(parse_media_type(content_type).as_ref(), page).name(),
                name
            );
        }
    }
}
