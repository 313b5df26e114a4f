//! Files that people attach to what they write. As in a private repo, only the rendered text has a link that works.

use std::collections::HashMap;

use axum::http::{StatusCode, request::Parts};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use uuid::Uuid;

use super::{GitHub, call::Call, forge::Forge};

pub const PATH: &str = "/user-attachments/assets/";

/// Each file and the signature of its link, by its path.
pub type Attachments = HashMap<String, (Vec<u8>, String)>;

impl GitHub {
    /// As dropping a file into the editor does, which has no API. Answers with its Markdown.
    pub fn attach(&self, bytes: &[u8]) -> String {
        let path = format!("{PATH}{}", Uuid::new_v4());
        self.shared.forge().attachments.insert(path.clone(), (bytes.into(), Uuid::new_v4().to_string()));
        format!("![Image]({}{path})", self.url())
    }
}

impl Forge {
    /// Adds `body_html` if it was asked for. Only images are rendered.
    pub fn rendered(&self, call: &Call, mut view: Value) -> Value {
        let image = |markdown: &str| {
            let url = markdown.split_once("](")?.1.split_once(')')?.0;
            let signed = url.strip_prefix(&self.url).and_then(|path| self.attachments.get(path));
            let source =
                signed.map_or(url.to_owned(), |(_, signature)| format!("{url}?v=1&amp;jwt={signature}"));
            Some(format!(r#"<p><img src="{source}" alt="Image" style="max-width: 100%;"></p>"#))
        };
        if call.accepts("full") || call.accepts("html") {
            view["body_html"] = view["body"]
                .as_str()
                .unwrap_or_default()
                .split("![")
                .skip(1)
                .filter_map(image)
                .collect::<String>()
                .into();
        }
        view
    }

    pub fn download_attachment(&self, head: &Parts) -> Response {
        let is_signed = |signature: &str| head.uri.query() == Some(&format!("v=1&jwt={signature}"));
        match self.attachments.get(head.uri.path()) {
            Some((bytes, signature)) if is_signed(signature) => bytes.clone().into_response(),
            _ => StatusCode::NOT_FOUND.into_response(),
        }
    }
}
