//! The settings that people change while rig runs. They fill only what `rig.toml` leaves open.

use std::collections::BTreeMap;

use rig_proto::SettingChange;
use serde::{Deserialize, Serialize};

use crate::{
    names::Repo,
    settings::{
        Person, Service, Settings,
        model_choice::{AgentName, Effort, ModelChoice, ModelName, Role},
    },
};

/// Values by key.
type Values = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preferences {
    pub repos: Vec<Repo>,
    team: Values,
    /// By login, in lower case.
    people: BTreeMap<String, Values>,
    /// Who made this version.
    pub by: String,
}

/// Whose settings are meant: a person's by their login, or with `None` the team's.
pub type Owner<'a> = Option<&'a str>;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NotSaved {
    #[error("`{key}`: {why}")]
    Invalid { key: String, why: String },
    #[error("someone has set `{key}` to `{now}` meanwhile; nothing was saved, so look again and then decide")]
    Conflict { key: String, now: String },
}

pub fn keys(owner: Owner) -> &'static [&'static str] {
    match owner {
        Some(_) => &["agent", "model", "effort", "autofix", "discord", "slack", "linear"],
        None => &[
            "dev.agent",
            "dev.model",
            "dev.effort",
            "review.agent",
            "review.model",
            "review.effort",
            "architect.agent",
            "architect.model",
            "architect.effort",
        ],
    }
}

/// None for free text.
pub fn options(key: &str) -> &'static [&'static str] {
    match key {
        "autofix" => &["on", "off"],
        key if key.ends_with("agent") => &AgentName::KEYS,
        key if key.ends_with("effort") => &["low", "medium", "high", "xhigh", "max"],
        _ => &[],
    }
}

/// What `rig.toml` says. `file` has no preferences laid under it.
pub fn locked(file: &Settings, owner: Owner, key: &str) -> Option<String> {
    let of_choice = |choice: &ModelChoice| {
        if key.ends_with("agent") {
            choice.agent.map(|it| it.to_string())
        } else if key.ends_with("model") {
            choice.model.as_ref().map(ModelName::to_string)
        } else {
            choice.effort.as_ref().map(Effort::to_string)
        }
    };
    let Some(login) = owner else {
        return Role::ALL
            .into_iter()
            .find(|role| key.starts_with(prefix(*role)))
            .and_then(|role| of_choice(file.team_choice(role)));
    };
    let person = file.person(login)?;
    match service_of(key) {
        Some(service) => person.id_at(service).map(String::from),
        None if key == "autofix" => person.autofix.map(|is_on| if is_on { "on" } else { "off" }.into()),
        // A choice for one role would beat whatever was saved.
        None => {
            Role::ALL.into_iter().flat_map(|role| file.choices_of(login, role)).find_map(|it| of_choice(&it))
        }
    }
}

fn prefix(role: Role) -> &'static str {
    match role {
        Role::Developer => "dev.",
        Role::Reviewer => "review.",
        Role::Architect => "architect.",
    }
}

fn service_of(key: &str) -> Option<Service> {
    Service::ALL.into_iter().find(|service| service.key() == key)
}

/// As it is kept. Empty takes a value back.
fn read(key: &str, typed: &str) -> Result<String, String> {
    match (typed.trim(), service_of(key), options(key)) {
        ("", ..) => Ok(String::new()),
        (typed, Some(service), _) => Ok(service.read_id(typed)?),
        (typed, None, []) => Ok(typed.parse::<ModelName>()?.to_string()),
        (typed, None, options) if options.contains(&typed) => Ok(typed.into()),
        (_, None, options) => Err(format!("expected one of {}", options.join(", "))),
    }
}

impl Preferences {
    pub fn value(&self, owner: Owner, key: &str) -> Option<&str> {
        let values = owner.map_or(Some(&self.team), |login| self.people.get(&login.to_lowercase()));
        values?.get(key).map(String::as_str)
    }

    fn choice(&self, owner: Owner, prefix: &str) -> ModelChoice {
        let value = |name| self.value(owner, &format!("{prefix}{name}"));
        ModelChoice {
            agent: value("agent").and_then(|it| it.parse().ok()),
            model: value("model").and_then(|it| it.parse().ok()),
            effort: value("effort").and_then(|it| it.parse().ok()),
        }
    }

    pub fn team_choice(&self, role: Role) -> ModelChoice {
        self.choice(None, prefix(role))
    }

    /// A key that the actor left as it was shown is not touched, so two people who change different keys both succeed.
    pub fn changed(
        &self,
        file: &Settings,
        owner: Owner,
        changes: &[SettingChange],
    ) -> Result<Self, NotSaved> {
        let mut changed = self.clone();
        for SettingChange { key, from, to } in changes.iter().filter(|it| it.from != it.to) {
            let invalid = |why: &str| NotSaved::Invalid { key: key.clone(), why: why.into() };
            if !keys(owner).contains(&key.as_str()) || locked(file, owner, key).is_some() {
                return Err(invalid("it cannot be changed here; see rig.toml"));
            }
            let (to, now) =
                (read(key, to).map_err(|why| invalid(&why))?, self.value(owner, key).unwrap_or_default());
            if now != from && now != to {
                return Err(NotSaved::Conflict { key: key.clone(), now: now.into() });
            }
            let holder =
                service_of(key).and_then(|service| self.under(file).login_of(service, &to).map(String::from));
            if let Some(holder) =
                holder.filter(|it| owner.is_none_or(|login| !it.eq_ignore_ascii_case(login)))
            {
                return Err(invalid(&format!(
                    "that is {holder}'s already; an admin can clear it in their profile"
                )));
            }
            let values = owner
                .map_or(&mut changed.team, |login| changed.people.entry(login.to_lowercase()).or_default());
            values.insert(key.clone(), to);
            values.retain(|_, value| !value.is_empty());
        }
        Ok(changed)
    }

    /// The file's settings, with these laid under them.
    pub fn under(&self, file: &Settings) -> Settings {
        let mut all = file.clone();
        all.repos
            .extend(self.repos.iter().filter(|repo| file.repos.iter().all(|it| it.id != repo.id)).cloned());
        for (role, choice) in Role::ALL.into_iter().zip([&mut all.dev, &mut all.reviewer, &mut all.architect])
        {
            choice.agent = choice.agent.or(self.team_choice(role).agent);
        }
        for login in self.people.keys() {
            let name = file.people.keys().find(|it| it.eq_ignore_ascii_case(login)).unwrap_or(login);
            let Person { discord, slack, linear, agent, model, effort, autofix, .. } =
                all.people.entry(name.clone()).or_default();
            for (service, id) in Service::ALL.into_iter().zip([discord, slack, linear]) {
                let stored =
                    self.value(Some(login), &service.key()).filter(|id| file.login_of(service, id).is_none());
                *id = id.take().or(stored.map(String::from));
            }
            let stored = self.choice(Some(login), "");
            *agent = agent.or(stored.agent);
            (*model, *effort) = (model.take().or(stored.model), effort.or(stored.effort));
            *autofix = autofix.or(self.value(Some(login), "autofix").map(|it| it == "on"));
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(key: &str, from: &str, to: &str) -> SettingChange {
        SettingChange { key: key.into(), from: from.into(), to: to.into() }
    }

    #[test]
    fn two_saves_of_one_form_both_count_unless_they_disagree() {
        let file = Settings::default();
        let first = Preferences::default()
            .changed(&file, None, &[change("dev.model", "", " opus "), change("dev.effort", "", "")])
            .unwrap();
        let both = first
            .changed(&file, None, &[change("dev.model", "", ""), change("dev.effort", "", "low")])
            .unwrap();
        assert_eq!(
            both.team_choice(Role::Developer),
            ModelChoice { agent: None, model: "opus".parse().ok(), effort: Some(Effort::Low) }
        );
        let conflict = NotSaved::Conflict { key: "dev.model".into(), now: "opus".into() };
        assert_eq!(both.changed(&file, None, &[change("dev.model", "", "haiku")]), Err(conflict));
    }

    #[test]
    fn the_file_wins_and_a_chat_identity_is_one_persons() {
        let mut file = Settings::default();
        let saved = Preferences::default()
            .changed(&file, Some("B"), &[change("discord", "", "7"), change("autofix", "", "off")])
            .unwrap();
        assert_eq!(
            (saved.under(&file).login_of(Service::Discord, "7"), saved.under(&file).wants_autofix("b")),
            (Some("b"), false)
        );
        for refused in [
            change("discord", "", "7"),
            change("model", "", "--help"),
            change("effort", "", "most"),
            change("dev.model", "", "x"),
        ] {
            assert!(saved.changed(&file, Some("c"), std::slice::from_ref(&refused)).is_err(), "{refused:?}");
        }

        file.people.insert("C".into(), toml::from_str("discord = 7").unwrap());
        assert_eq!(saved.under(&file).person("b").unwrap().discord, None);
        assert!(saved.changed(&file, Some("c"), &[change("discord", "7", "8")]).is_err());

        file.people.insert("D".into(), toml::from_str("review.effort = 'low'").unwrap());
        let locks = ["effort", "model"].map(|key| locked(&file, Some("d"), key));
        assert_eq!(locks, [Some("low".into()), None], "a choice for one role locks the profile's");
    }
}
