//! A picture of the page in which no credential can be read.

use chromiumoxide_cdp::cdp::browser_protocol::page::{
    CaptureScreenshotFormat, CaptureScreenshotParams,
};
use serde_json::Value;

use crate::error::BrowserError;
use crate::layout::Layout;
use crate::tab::Tab;

const QUALITY: i64 = 60;

pub struct Screenshot {
    pub jpeg_base64: String,
    /// All that could be read on the page just after the picture was taken. If a credential is among
    /// these, it has appeared at the last moment or could not be concealed, and the picture must not be kept.
    pub texts: Vec<String>,
}

impl Tab {
    /// Each block of text and each field for which `has_secret` holds is drawn as dots.
    pub async fn screenshot(
        &self,
        mut has_secret: impl FnMut(&str) -> bool,
    ) -> Result<Screenshot, BrowserError> {
        for (element, text) in Layout::capture(&self.session).await?.texts {
            if has_secret(&text) {
                // If this fails, the text is still among the screenshot's `texts`.
                _ = self
                    .scripts
                    .on_element(element, "conceal", Value::Null)
                    .await;
            }
        }
        let capture = CaptureScreenshotParams {
            format: Some(CaptureScreenshotFormat::Jpeg),
            quality: Some(QUALITY),
            ..Default::default()
        };
        let picture = self.session.call(capture).await;
        let layout = Layout::capture(&self.session).await;
        self.scripts.on_page("stopConcealing", Value::Null).await?;
        Ok(Screenshot {
            jpeg_base64: picture?.data.into(),
            texts: layout?.texts.into_iter().map(|(_, text)| text).collect(),
        })
    }
}
