//! What a user does on a page. Each action names its element by a reference from the tree.

use std::path::Path;

use chromiumoxide_cdp::cdp::browser_protocol::dom::{
    BackendNodeId, GetContentQuadsParams, SetFileInputFilesParams,
};
use chromiumoxide_cdp::cdp::browser_protocol::input::{
    DispatchKeyEventParams, DispatchKeyEventType, DispatchMouseEventParams, DispatchMouseEventType,
    InsertTextParams, MouseButton,
};
use serde_json::Value;
use setpiece_common::text::suggest;

use crate::activity::Effects;
use crate::error::BrowserError;
use crate::tab::Tab;

/// Each key with its Windows key code, which pages see as `keyCode` on every system.
const KEYS: [(&str, i64); 8] = [
    ("Backspace", 8),
    ("Tab", 9),
    ("Enter", 13),
    ("Escape", 27),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
];

impl Tab {
    /// Clicks with the mouse, so an element that is covered or disabled cannot be clicked.
    pub async fn click(&self, reference: u32) -> Result<Effects, BrowserError> {
        self.act(self.click_on(self.element(reference)?)).await
    }

    /// Replaces the text of a field.
    pub async fn fill(&self, reference: u32, text: &str) -> Result<Effects, BrowserError> {
        let element = self.element(reference)?;
        let filling = async {
            let is_to_be_typed = self
                .scripts
                .on_element(element, "startFilling", text.into());
            if is_to_be_typed.await? == false {
                return Ok(());
            }
            if text.is_empty() {
                return self.strike("Backspace").await;
            }
            self.session.call(InsertTextParams::new(text)).await?;
            Ok(())
        };
        self.act(filling).await
    }

    /// Chooses the option with this label in a `<select>`.
    pub async fn select(&self, reference: u32, label: &str) -> Result<Effects, BrowserError> {
        let element = self.element(reference)?;
        self.act(self.scripts.on_element(element, "choose", label.into()))
            .await
    }

    /// Clicks a file field, or a button that stands for one, and chooses the file.
    pub async fn upload(&self, reference: u32, file: &Path) -> Result<Effects, BrowserError> {
        self.activity().file_chooser = None;
        self.click(reference).await?;
        let Some(field) = self.activity().file_chooser.take() else {
            let message = "it was clicked, and did not ask for a file".into();
            return Err(BrowserError::NotPossible(message));
        };
        let mut choose = SetFileInputFilesParams::new(vec![file.display().to_string()]);
        choose.backend_node_id = Some(BackendNodeId::new(field));
        self.act(self.session.call(choose)).await
    }

    /// Presses a key in the element that has the focus.
    pub async fn press(&self, key: &str) -> Result<Effects, BrowserError> {
        self.act(self.strike(key)).await
    }

    pub async fn scroll_to(&self, reference: u32) -> Result<Effects, BrowserError> {
        let element = self.element(reference)?;
        self.act(self.scripts.on_element(element, "reveal", Value::Null))
            .await
    }

    /// `direction` is `down` or `up` for one screen, or `end`.
    pub async fn scroll(&self, direction: &str) -> Result<Effects, BrowserError> {
        self.act(self.scripts.on_page("scrollPage", direction.into()))
            .await
    }

    async fn click_on(&self, element: BackendNodeId) -> Result<(), BrowserError> {
        self.scripts
            .on_element(element, "prepareClick", Value::Null)
            .await?;
        let (x, y) = self.centre_of(element).await?;
        let moved = DispatchMouseEventParams::new(DispatchMouseEventType::MouseMoved, x, y);
        self.session.call(moved).await?;
        for kind in [
            DispatchMouseEventType::MousePressed,
            DispatchMouseEventType::MouseReleased,
        ] {
            let mut event = DispatchMouseEventParams::new(kind, x, y);
            event.button = Some(MouseButton::Left);
            event.click_count = Some(1);
            self.session.call(event).await?;
        }
        Ok(())
    }

    /// The browser is asked, since a script would not count the offset of a frame.
    async fn centre_of(&self, element: BackendNodeId) -> Result<(f64, f64), BrowserError> {
        let get = GetContentQuadsParams {
            backend_node_id: Some(element),
            ..Default::default()
        };
        for quad in self.session.call(get).await?.quads {
            if let [left, top, _, _, right, bottom, _, _] = quad.inner()[..]
                && left != right
                && top != bottom
            {
                return Ok((left.midpoint(right), top.midpoint(bottom)));
            }
        }
        Err(BrowserError::NotPossible("it cannot be seen".into()))
    }

    async fn strike(&self, key: &str) -> Result<(), BrowserError> {
        let known = KEYS.iter().find(|(name, _)| name.eq_ignore_ascii_case(key));
        let Some(&(name, code)) = known else {
            let hint = suggest(key, KEYS.map(|(name, _)| name));
            let message = format!("there is no such key{hint}");
            return Err(BrowserError::NotPossible(message));
        };
        for kind in [DispatchKeyEventType::KeyDown, DispatchKeyEventType::KeyUp] {
            let mut event = DispatchKeyEventParams::new(kind);
            event.key = Some(name.into());
            event.code = Some(name.into());
            event.windows_virtual_key_code = Some(code);
            // Enter sends a form only if it comes with its character.
            event.text = (name == "Enter").then(|| "\r".into());
            self.session.call(event).await?;
        }
        Ok(())
    }
}
