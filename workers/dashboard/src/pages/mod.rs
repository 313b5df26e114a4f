//! A file for each page, with the forms that it has.

pub mod board;
pub mod cost;
pub mod fleet;
pub mod item;
pub mod proposals;
pub mod review;
pub mod settings;

use askama::Template;
use axum::response::Html;

use crate::Problem;

type Page = Result<Html<String>, Problem>;

fn render(page: impl Template) -> Page {
    Ok(Html(page.render()?))
}

/// Calls the conductor for a viewer, and answers with its message or with a [`Problem`].
macro_rules! ask {
    ($viewer:expr, $call:ident, $request:expr) => {
        $viewer
            .conductor
            .$call(tonic::Request::new($request))
            .await
            .map(tonic::Response::into_inner)
            .map_err(crate::Problem::from)
    };
}
use ask;
