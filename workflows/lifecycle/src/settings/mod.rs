//! The part of the operator's `rig.toml` that decisions depend on.

pub mod model_choice;
pub mod policy;
pub mod preferences;
pub mod routine;
pub mod settings_file;

use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    sync::{Arc, RwLock},
};

use jiff::SignedDuration;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::{
    names::Repo,
    settings::model_choice::{AgentName, Effort, ModelChoice, ModelName, Role},
};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Those that rig serves.
    pub repos: Vec<Repo>,
    pub labels: Labels,
    pub timing: Timing,
    pub deadlines: Deadlines,
    pub caps: Caps,
    pub review: Reviewers,
    /// By GitHub login.
    pub people: BTreeMap<String, Person>,
    /// The team's choices, as far as the conductor's own file has them.
    pub dev: ModelChoice,
    pub reviewer: ModelChoice,
    pub architect: ModelChoice,
    /// Takes over from an agent whose credential is out of action for long.
    pub fallback_agent: Option<AgentName>,
    pub chat: ChatSettings,
    /// The id of the store.
    pub store: String,
    /// The login whose personal token rig acts with. `None` if rig has Apps.
    pub token_owner: Option<String>,
}

/// The settings as they stand now. People and repos can change while rig runs.
#[derive(Clone)]
pub struct LiveSettings(Arc<RwLock<Arc<Settings>>>);

impl LiveSettings {
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(RwLock::new(Arc::new(settings))))
    }

    pub fn get(&self) -> Arc<Settings> {
        self.0.read().expect("never poisoned").clone()
    }

    pub fn set(&self, settings: Settings) {
        *self.0.write().expect("never poisoned") = Arc::new(settings);
    }
}

#[derive(Clone, Debug, Default)]
pub struct ChatSettings {
    pub service: Service,
    pub is_on: bool,
    /// With only a webhook, rig posts and does not listen.
    pub listens: bool,
    /// Routing and cost would clutter the tasks channel.
    pub has_conductor_channel: bool,
    /// Bots whose word on a PR's thread counts, beside that of writers.
    pub pipeline_bots: Vec<String>,
}

/// Where people write, beside GitHub.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    #[default]
    Discord,
    Slack,
    Linear,
}

impl Service {
    pub const ALL: [Self; 3] = [Self::Discord, Self::Slack, Self::Linear];

    pub fn name(self) -> String {
        format!("{self:?}")
    }

    /// As in the settings.
    pub fn key(self) -> String {
        self.name().to_lowercase()
    }

    /// `Err` says where to find one.
    pub fn read_id(self, typed: &str) -> Result<String, &'static str> {
        let id = typed.trim();
        match self {
            Self::Discord if id.parse::<std::num::NonZeroU64>().is_ok() => Ok(id.to_owned()),
            Self::Discord => {
                Err("expected an id; switch on Discord's Developer Mode, right-click it and choose Copy ID")
            }
            Self::Slack
                if id.len() >= 9
                    && id.chars().all(|c| c.is_ascii_alphanumeric())
                    && id.contains(char::is_numeric) =>
            {
                Ok(id.to_uppercase())
            }
            Self::Slack => Err(
                "expected an id such as C0123456789; Slack shows it in a channel's details and in a profile's menu",
            ),
            Self::Linear if id.contains('@') && !id.contains(char::is_whitespace) => Ok(id.to_lowercase()),
            Self::Linear => Err("expected the email address of a Linear account"),
        }
    }

    /// People write an id with quotes or without.
    fn deserialize_id<'de, D: Deserializer<'de>>(self, deserializer: D) -> Result<Option<String>, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        self.read_id(&value.as_str().map_or_else(|| value.to_string(), String::from))
            .map(Some)
            .map_err(D::Error::custom)
    }
}

impl Settings {
    pub fn serves(&self, repo: &Repo) -> bool {
        self.repos.iter().any(|it| it.id == repo.id)
    }

    pub fn acts_as(&self, login: &str) -> bool {
        self.token_owner.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(login))
    }

    pub fn person(&self, login: &str) -> Option<&Person> {
        self.people.iter().find(|(name, _)| name.eq_ignore_ascii_case(login)).map(|(_, person)| person)
    }

    pub fn login_of(&self, service: Service, id: &str) -> Option<&str> {
        self.people
            .iter()
            .find(|(_, person)| person.id_at(service) == Some(id))
            .map(|(login, _)| login.as_str())
    }

    pub fn wants_autofix(&self, login: &str) -> bool {
        self.person(login).and_then(|person| person.autofix).unwrap_or(true)
    }

    pub fn team_choice(&self, role: Role) -> &ModelChoice {
        match role {
            Role::Developer => &self.dev,
            Role::Reviewer => &self.reviewer,
            Role::Architect => &self.architect,
        }
    }

    pub fn team_agent(&self, role: Role) -> AgentName {
        self.team_choice(role).agent.unwrap_or_default()
    }

    /// The answer always names an agent, since that decides the queue. The worker fills in the team's model.
    ///
    /// A model that is named with neither an agent nor a role is taken to be for the agent that writes the code.
    pub fn choose(&self, of_the_item: ModelChoice, starter: &str, role: Role) -> ModelChoice {
        let agent_for = |role| {
            let [for_the_role, for_all] = self.choices_of(starter, role);
            for_the_role.agent.or(for_all.agent).unwrap_or(self.team_agent(role))
        };
        let [for_the_role, for_all] = self.choices_of(starter, role);
        ModelChoice::of_agent(of_the_item.agent.unwrap_or(agent_for(role)))
            .or(of_the_item.meant_for(agent_for(Role::Developer)))
            .or(for_the_role.meant_for(agent_for(role)))
            .or(for_all.meant_for(agent_for(Role::Developer)))
    }

    /// A person's choice for this role, and their choice for every role.
    fn choices_of(&self, login: &str, role: Role) -> [ModelChoice; 2] {
        let Person { agent, model, effort, dev, review, .. } =
            self.person(login).cloned().unwrap_or_default();
        let for_the_role = match role {
            Role::Developer => dev,
            Role::Reviewer => review,
            Role::Architect => ModelChoice::default(),
        };
        [for_the_role, ModelChoice { agent, model, effort }]
    }
}

/// An App's login ends in `[bot]`, which people leave out.
pub fn same_bot(a: &str, b: &str) -> bool {
    a.trim_end_matches("[bot]").eq_ignore_ascii_case(b.trim_end_matches("[bot]"))
}

pub fn discord_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Service::Discord.deserialize_id(deserializer)
}

pub fn slack_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Service::Slack.deserialize_id(deserializer)
}

fn linear_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Service::Linear.deserialize_id(deserializer)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Person {
    #[serde(deserialize_with = "discord_id")]
    pub discord: Option<String>,
    #[serde(deserialize_with = "slack_id")]
    pub slack: Option<String>,
    #[serde(deserialize_with = "linear_id")]
    pub linear: Option<String>,
    pub agent: Option<AgentName>,
    pub model: Option<ModelName>,
    pub effort: Option<Effort>,
    dev: ModelChoice,
    review: ModelChoice,
    /// Whether the agent repairs CI and conflicts unasked, in the items that this person starts. By default it does.
    pub autofix: Option<bool>,
}

impl Person {
    pub fn id_at(&self, service: Service) -> Option<&str> {
        match service {
            Service::Discord => self.discord.as_deref(),
            Service::Slack => self.slack.as_deref(),
            Service::Linear => self.linear.as_deref(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reviewers {
    /// Bots whose comments the agent answers.
    bots: Vec<String>,
    /// Logins and teams that stand for rig's reviewer in a review request.
    answers_to: Vec<String>,
}

impl Reviewers {
    pub fn lists_bot(&self, login: &str) -> bool {
        self.bots.iter().any(|bot| same_bot(bot, login))
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.answers_to.iter().any(|it| it.eq_ignore_ascii_case(name))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Labels {
    pub ready: String,
    pub plan: String,
    pub proposal: String,
    pub macos: String,
    pub waiting: String,
}

impl Default for Labels {
    fn default() -> Self {
        Self {
            ready: "agent-ready".into(),
            plan: "agent-plan".into(),
            proposal: "proposal".into(),
            macos: "requires-macos".into(),
            waiting: "waiting".into(),
        }
    }
}

/// GitHub ignores letter case in labels.
pub fn same_label(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timing {
    #[serde(deserialize_with = "positive")]
    pub poll: SignedDuration,
    /// How long the set of checks must be still before it counts as complete.
    #[serde(deserialize_with = "positive")]
    pub settle: SignedDuration,
    /// How long a worker may be silent before its work goes elsewhere.
    #[serde(deserialize_with = "positive")]
    pub worker_lost: SignedDuration,
    /// How often a worker tells the conductor that it is there.
    #[serde(deserialize_with = "positive")]
    pub heartbeat: SignedDuration,
    /// How often a running turn is saved.
    #[serde(deserialize_with = "positive")]
    pub checkpoint: SignedDuration,
    /// How long an alert must stay resolved before its next firing is news.
    #[serde(deserialize_with = "positive")]
    pub quiet: SignedDuration,
    /// How often a repo's review guidance is refined.
    #[serde(deserialize_with = "positive")]
    pub refine: SignedDuration,
    /// How long after a proposal is done its query is run again.
    #[serde(deserialize_with = "positive")]
    pub follow_up: SignedDuration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            poll: SignedDuration::from_secs(15),
            settle: SignedDuration::from_secs(30),
            worker_lost: SignedDuration::from_secs(60),
            heartbeat: SignedDuration::from_secs(60),
            checkpoint: SignedDuration::from_mins(2),
            quiet: SignedDuration::from_hours(1),
            refine: SignedDuration::from_hours(7 * 24),
            follow_up: SignedDuration::from_hours(3 * 24),
        }
    }
}

/// How long each kind of wait lasts before a person is told.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Deadlines {
    #[serde(deserialize_with = "positive")]
    pub checks_appear: SignedDuration,
    #[serde(deserialize_with = "positive")]
    pub checks_finish: SignedDuration,
    #[serde(deserialize_with = "positive")]
    pub review: SignedDuration,
    #[serde(deserialize_with = "positive")]
    pub worker: SignedDuration,
    #[serde(deserialize_with = "positive")]
    pub person: SignedDuration,
    #[serde(deserialize_with = "positive")]
    pub github: SignedDuration,
}

impl Default for Deadlines {
    fn default() -> Self {
        Self {
            checks_appear: SignedDuration::from_mins(10),
            checks_finish: SignedDuration::from_hours(2),
            review: SignedDuration::from_hours(2),
            worker: SignedDuration::from_mins(15),
            person: SignedDuration::from_hours(24),
            github: SignedDuration::from_mins(15),
        }
    }
}

/// The operator's ceilings: on what a repo's policy may ask for, and on the whole fleet.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Caps {
    pub budget_usd: Option<f64>,
    pub max_turn_minutes: Option<u32>,
    pub daily_usd: Option<f64>,
    /// For each repo. An item counts from its first turn.
    pub open_prs: NonZeroUsize,
}

impl Default for Caps {
    fn default() -> Self {
        Self {
            budget_usd: None,
            max_turn_minutes: None,
            daily_usd: None,
            open_prs: NonZeroUsize::new(10).expect("not zero"),
        }
    }
}

fn positive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SignedDuration, D::Error> {
    let year = SignedDuration::from_hours(365 * 24);
    SignedDuration::deserialize(deserializer)
        .ok()
        .filter(|duration| duration.is_positive() && *duration <= year)
        .ok_or_else(|| {
            D::Error::custom(r#"expected a duration of up to a year, such as "30s", "10m" or "24h""#)
        })
}
