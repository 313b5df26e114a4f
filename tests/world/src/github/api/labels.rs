//! The repo's labels, and those on an issue or a PR.

use serde_json::json;

use super::issues;
use crate::github::{
    call::{Answer, Call, Refusal, created, no_content, ok},
    forge::Forge,
    records::Label,
};

const DEFAULT_COLOR: &str = "ededed";

fn named(forge: &Forge, call: &Call) -> Result<Label, Refusal> {
    forge.repo.label(call.param("name")).cloned().ok_or_else(Refusal::not_found)
}

fn new_label(forge: &mut Forge, name: &str) -> Label {
    Label { id: forge.next_id(), name: name.to_owned(), color: DEFAULT_COLOR.to_owned(), description: None }
}

pub fn list(forge: &mut Forge, call: &Call) -> Answer {
    let mut labels: Vec<_> = forge.repo.labels.values().collect();
    labels.sort_by_key(|label| label.name.to_lowercase());
    Ok(call.page(labels, |label| forge.label_view(label)))
}

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    ok(forge.label_view(&named(forge, call)?))
}

pub fn create(forge: &mut Forge, call: &Call) -> Answer {
    let label = new_label(forge, call.text("name").unwrap_or_default());
    created(save(forge, call, label)?)
}

pub fn update(forge: &mut Forge, call: &Call) -> Answer {
    let mut label = named(forge, call)?;
    label.name = call.text("new_name").map_or(label.name, str::to_owned);
    ok(save(forge, call, label)?)
}

fn save(forge: &mut Forge, call: &Call, mut label: Label) -> Result<serde_json::Value, Refusal> {
    label.color = call.text("color").map_or(label.color, str::to_owned);
    label.description = call.text("description").map(str::to_owned).or(label.description);
    let refuse =
        |field, code| Err(Refusal::failed(json!({ "resource": "Label", "field": field, "code": code })));
    if forge.repo.label(&label.name).is_some_and(|other| other.id != label.id) {
        return refuse("name", "already_exists");
    }
    if !(1..=50).contains(&label.name.chars().count()) {
        return refuse("name", "invalid");
    }
    if label.color.len() != 6 || !label.color.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return refuse("color", "invalid");
    }
    if label.description.as_ref().is_some_and(|text| text.chars().count() > 100) {
        return refuse("description", "invalid");
    }
    let view = forge.label_view(&label);
    forge.repo.labels.insert(label.id, label);
    Ok(view)
}

pub fn delete(forge: &mut Forge, call: &Call) -> Answer {
    let id = named(forge, call)?.id;
    forge.repo.labels.remove(&id);
    forge.repo.issues.values_mut().for_each(|issue| issue.labels.retain(|label| *label != id));
    no_content()
}

pub fn list_on_issue(forge: &mut Forge, call: &Call) -> Answer {
    let issue = &forge.repo.issues[&call.key_in(&forge.repo.issues, "issue_number")?];
    Ok(call.page(&issue.labels, |id| forge.label_view(&forge.repo.labels[id])))
}

pub fn add_to_issue(forge: &mut Forge, call: &Call) -> Answer {
    let number = issues::writable(forge, call)?;
    for id in requested(forge, call) {
        set(forge, call, number, id, true);
    }
    list_on_issue(forge, call)
}

pub fn set_on_issue(forge: &mut Forge, call: &Call) -> Answer {
    replace(forge, call, issues::writable(forge, call)?);
    list_on_issue(forge, call)
}

pub fn clear_issue(forge: &mut Forge, call: &Call) -> Answer {
    let number = issues::writable(forge, call)?;
    for id in forge.repo.issues[&number].labels.clone() {
        set(forge, call, number, id, false);
    }
    no_content()
}

pub fn remove_from_issue(forge: &mut Forge, call: &Call) -> Answer {
    let number = issues::writable(forge, call)?;
    let label = named(forge, call).ok().filter(|label| forge.repo.issues[&number].labels.contains(&label.id));
    set(forge, call, number, label.ok_or_else(|| Refusal::new(404, "Label does not exist"))?.id, false);
    list_on_issue(forge, call)
}

/// Gives an issue exactly the labels in the request.
pub fn replace(forge: &mut Forge, call: &Call, number: u64) {
    let wanted = requested(forge, call);
    for id in [forge.repo.issues[&number].labels.clone(), wanted.clone()].concat() {
        set(forge, call, number, id, wanted.contains(&id));
    }
}

/// The ids of the labels in the request. Naming a label that the repo lacks creates it.
fn requested(forge: &mut Forge, call: &Call) -> Vec<u64> {
    let names = call.list("labels").iter().filter_map(|label| label.as_str().or(label["name"].as_str()));
    let id_of = |name| {
        let label = forge.repo.label(name).cloned().unwrap_or_else(|| new_label(forge, name));
        forge.repo.labels.entry(label.id).or_insert(label).id
    };
    names.map(id_of).collect()
}

/// Puts a label on or takes it off. If that changes nothing, there is no event either.
fn set(forge: &mut Forge, call: &Call, number: u64, id: u64, on: bool) {
    if forge.repo.issues[&number].labels.contains(&id) == on {
        return;
    }
    let labels = &mut forge.repo.touch(number).labels;
    labels.retain(|label| *label != id);
    labels.extend(on.then_some(id));

    let (label, action) = (forge.repo.labels[&id].clone(), if on { "labeled" } else { "unlabeled" });
    forge.record_event(
        number,
        action,
        call.actor(),
        json!({ "label": { "name": label.name, "color": label.color } }),
    );
    forge.announce_item(number, action, call.actor(), json!({ "label": forge.label_view(&label) }));
}
