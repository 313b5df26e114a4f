use serde_json::{Value, json};

use super::{status, token_world};
use crate::{Ci, Tools, github::openapi::OpenApi};

#[tokio::test]
async fn requests_that_depart_from_the_description_are_violations() {
    let world = token_world(Ci::Manual).await;
    let cases = [
        ("GET", "tickets", Value::Null, 404, "no such operation"),
        ("GET", "issues/first", Value::Null, 404, "path parameter issue_number"),
        ("GET", "issues?state=ajar", Value::Null, 200, "query parameter state"),
        ("GET", "issues?since=yesterday", Value::Null, 200, "query parameter since"),
        ("GET", "issues?label=bug", Value::Null, 200, "unknown query parameter label"),
        ("POST", "issues", json!({ "body": "No title" }), 422, "\"title\" is a required property"),
        ("POST", "issues", json!({ "title": "Hi", "text": "there" }), 201, "unknown field text"),
        ("GET", "milestones", Value::Null, 501, "does not have issues/list-milestones"),
    ];
    for (method, path, body, expected, violation) in cases {
        assert_eq!(status(&world.maintainer(), method, path, body).await, expected, "{path}");
        let last = world.violations().pop().unwrap_or_default();
        assert!(last.contains(violation), "{path}: {last}");
    }
}

#[tokio::test]
async fn replies_that_depart_from_the_description_are_caught() {
    let world = token_world(Ci::Manual).await;
    world.maintainer().open_issue("A title", "").await;
    let issue = world.maintainer().issue(1).await;
    let description = OpenApi::load(&Tools::find().unwrap().openapi).unwrap();
    let (operation, _) = description.find("GET", "/repos/acme/app/issues/1").unwrap();

    assert_eq!(operation.check_reply(200, &issue), [""; 0]);
    assert_eq!(operation.check_reply(201, &issue).len(), 1);
    let damage = [("/title", Value::Null), ("/user/id", json!("101")), ("/created_at", json!("today"))];
    for (field, value) in damage {
        let mut broken = issue.clone();
        *broken.pointer_mut(field).unwrap() = value;
        assert!(operation.check_reply(200, &broken).concat().contains(field), "{field}");
    }
}
