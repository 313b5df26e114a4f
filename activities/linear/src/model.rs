//! Linear's objects, with only the fields that rig reads.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use crate::{OWN_PREFIX, own_id};

/// For Linear's own touches to a new issue.
const CREATION_TAKES: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Issue {
    pub id: String,
    /// Such as `ENG-12`.
    pub identifier: String,
    pub title: String,
    pub description: Option<String>,
    pub url: String,
    pub state: State,
    pub comments: Vec<Comment>,
    pub history: Vec<Change>,
    created_at: Timestamp,
    updated_at: Timestamp,
    creator: Option<User>,
    trashed: Option<bool>,
    project: Option<Project>,
    labels: Nodes<Label>,
    team: Team,
}

#[derive(Clone, Debug, Deserialize)]
struct Nodes<T> {
    nodes: Vec<T>,
}

#[derive(Clone, Debug, Deserialize)]
struct Label {
    id: String,
    name: String,
}

#[derive(Clone, Debug, Deserialize)]
struct Project {
    name: String,
}

#[derive(Clone, Debug, Deserialize)]
struct Team {
    key: String,
    states: Nodes<State>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct State {
    pub id: String,
    pub name: String,
    /// `started`, `completed`, `canceled` and some more.
    #[serde(rename = "type")]
    pub kind: String,
    position: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub name: String,
    pub email: String,
    is_me: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comment {
    pub id: String,
    pub body: String,
    pub created_at: Timestamp,
    /// `None` for an integration's.
    pub user: Option<User>,
}

/// Linear groups changes that are near in time.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub id: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub actor: Option<User>,
    added_label_ids: Option<Vec<String>>,
    to_title: Option<String>,
    updated_description: Option<bool>,
    description_updated_by: Option<Vec<User>>,
}

impl Issue {
    pub(crate) fn read(whole: Value) -> serde_json::Result<Self> {
        let mut issue: Self = serde_json::from_value(whole)?;
        issue.comments.sort_by_key(|it| (it.created_at, it.id.clone()));
        issue.history.sort_by_key(|it| it.created_at);
        issue.team.states.nodes.sort_by(|a, b| a.position.total_cmp(&b.position));
        Ok(issue)
    }

    pub fn team(&self) -> &str {
        &self.team.key
    }

    pub fn project(&self) -> Option<&str> {
        self.project.as_ref().map(|project| project.name.as_str())
    }

    /// Its team's, in their order on the board.
    pub fn states(&self) -> &[State] {
        &self.team.states.nodes
    }

    pub fn has_comment_for(&self, cause: &str) -> bool {
        let id = self.comment_id_for(cause);
        self.comments.iter().any(|comment| comment.id == id)
    }

    pub(crate) fn comment_id_for(&self, cause: &str) -> String {
        own_id(&format!("{} {cause}", self.id))
    }

    pub fn is_dropped(&self) -> bool {
        self.trashed == Some(true) || matches!(self.state.kind.as_str(), "canceled" | "duplicate")
    }

    /// The history leaves out an issue's first three minutes, so only this shows that all of it is its creator's.
    pub fn is_as_it_was_made(&self) -> bool {
        self.updated_at.duration_since(self.created_at) <= CREATION_TAKES
    }

    /// What gave it this label, if it has it. Where the history is silent, that is its making, with the issue's own id.
    pub fn labelling(&self, name: &str) -> Option<Change> {
        let label =
            self.labels.nodes.iter().find(|label| label.name.to_lowercase() == name.to_lowercase())?;
        let added =
            self.history.iter().rfind(|it| it.added_label_ids.iter().flatten().any(|id| *id == label.id));
        let (id, created_at, actor) = (self.id.clone(), self.created_at, self.creator.clone());
        Some(added.cloned().unwrap_or(Change {
            id,
            created_at,
            updated_at: created_at,
            actor,
            ..Change::default()
        }))
    }
}

impl Comment {
    pub fn is_rigs(&self) -> bool {
        self.user.as_ref().is_some_and(|user| user.is_me)
            && Uuid::try_parse(&self.id).is_ok_and(|id| id.as_bytes().starts_with(OWN_PREFIX))
    }
}

impl Change {
    /// Who changed the title or the description with this. `None` stands for someone whom Linear does not name.
    pub fn editors(&self) -> Vec<Option<&User>> {
        let named: Vec<_> = self.description_updated_by.iter().flatten().map(Some).collect();
        let by_the_actor =
            self.to_title.is_some() || (self.updated_description == Some(true) && named.is_empty());
        named.into_iter().chain(by_the_actor.then_some(self.actor.as_ref())).collect()
    }
}
