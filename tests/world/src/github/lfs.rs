//! Git LFS: the batch API, and the storage that it hands out signed addresses for.

use aws_lc_rs::digest::{SHA256, digest};
use axum::Json;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{
    Shared,
    accounts::Role,
    callers::{Access, Grant},
    front::Incoming,
    rules::items,
};

const BATCH: &str = "/info/lfs/objects/batch";
const STORAGE: &str = "/lfs-storage/";
const MEDIA_TYPE: [(&str, &str); 1] = [("content-type", "application/vnd.git-lfs+json")];

pub fn is_for_lfs(path: &str) -> bool {
    path.ends_with(BATCH) || path.starts_with(STORAGE)
}

pub fn serve(shared: &Shared, Incoming { head, body, caller }: Incoming) -> Response {
    let mut forge = shared.forge();
    if let Some(id) = head.uri.path().strip_prefix(STORAGE) {
        return match head.method {
            Method::PUT if hex::encode(digest(&SHA256, &body)) == id => {
                forge.large_files.insert(id.to_owned(), body);
                StatusCode::OK.into_response()
            }
            Method::PUT => StatusCode::BAD_REQUEST.into_response(),
            _ => forge.large_files.get(id).cloned().ok_or(StatusCode::NOT_FOUND).into_response(),
        };
    }

    let request: Value = serde_json::from_slice(&body).unwrap_or_default();
    let is_upload = request["operation"] == "upload";
    let refuse = |status, message| (status, MEDIA_TYPE, Json(json!({ "message": message }))).into_response();
    let Some(caller) = caller.filter(|it| !(is_upload && matches!(it.grant, Grant::Anonymous))) else {
        return refuse(StatusCode::UNAUTHORIZED, "Requires authentication");
    };
    if is_upload && caller.require(Access::Write(&["contents"], Role::Write)).is_err() {
        return refuse(StatusCode::FORBIDDEN, "You need write access");
    }
    let answer = |object: &Value| {
        let (id, mut object) = (object["oid"].as_str().unwrap_or_default(), object.clone());
        let action = json!({ "href": format!("{}{STORAGE}{id}", forge.url) });
        object["authenticated"] = true.into();
        match (is_upload, forge.large_files.contains_key(id)) {
            (true, true) => {}
            (true, false) => object["actions"] = json!({ "upload": action }),
            (false, true) => object["actions"] = json!({ "download": action }),
            (false, false) => {
                object["error"] = json!({ "code": 404, "message": "Object does not exist on the server" })
            }
        }
        object
    };
    let objects: Value = items(&request["objects"]).iter().map(answer).collect();
    (MEDIA_TYPE, Json(json!({ "transfer": "basic", "objects": objects }))).into_response()
}
