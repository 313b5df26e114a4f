//! The handlers of REST operations, by subject. `routes` has checked the caller's access already.

pub mod actions;
pub mod checks;
pub mod comments;
pub mod commits;
pub mod contents;
pub mod deployments;
pub mod identity;
pub mod issues;
pub mod labels;
pub mod merges;
pub mod objects;
pub mod protection;
pub mod pulls;
pub mod refs;
pub mod relations;
pub mod repository;
pub mod review_comments;
pub mod review_requests;
pub mod reviews;
pub mod rulesets;
pub mod statuses;
