//! Who exists, and how they sign in.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use uuid::Uuid;

use super::{
    OWNER,
    apps::{App, AppCredential, Level},
    callers::{Caller, Grant, PersonalToken},
    records::Time,
};
use crate::{Auth, Tokens};

/// A user's role in the repo. It is public, so everyone may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Read,
    Triage,
    Write,
    Maintain,
    Admin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub enum Kind {
    #[default]
    User,
    Bot,
    Organization,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub id: u64,
    pub login: String,
    pub kind: Kind,
}

impl Account {
    pub fn owner() -> Self {
        Self { id: 100, login: OWNER.to_owned(), kind: Kind::Organization }
    }

    /// Stands in for a deleted user.
    pub fn ghost() -> Self {
        Self { id: 10_137, login: "ghost".to_owned(), kind: Kind::User }
    }

    pub fn email(&self) -> String {
        format!("{}+{}@users.noreply.github.com", self.id, self.login)
    }
}

/// The secrets that the world hands out.
pub struct Credentials {
    pub people: Tokens,
    pub rig_token: Option<String>,
    pub rig_apps: Vec<AppCredential>,
    pub webhook_secret: String,
}

struct Token {
    caller: Caller,
    expires: Option<Time>,
}

#[derive(Default)]
pub struct Accounts {
    users: Vec<(Account, Role)>,
    deleted: Vec<Account>,
    pub apps: Vec<App>,
    tokens: HashMap<String, Token>,
    /// The installation whose webhook is active, if rig signs in as Apps.
    pub webhook_installation: Option<u64>,
}

impl Accounts {
    pub fn found(auth: Auth) -> (Self, Credentials) {
        let mut accounts = Self { apps: vec![App::actions()], ..Self::default() };
        let people = Tokens {
            maintainer: accounts.add_user("maintainer", Role::Admin),
            outsider: accounts.add_user("outsider", Role::Read),
            ci: accounts.install(App::ci()),
        };
        let (mut rig_token, mut rig_apps) = (None, Vec::new());
        match auth {
            Auth::Token => {
                let rig = Caller { is_rig: true, ..accounts.tokens[&people.maintainer].caller.clone() };
                rig_token = Some(accounts.issue("ghp", rig, None));
            }
            Auth::Apps => {
                for (app, credential) in App::of_rig() {
                    accounts.webhook_installation.get_or_insert(app.installation_id());
                    accounts.apps.push(app);
                    rig_apps.push(credential);
                }
            }
        }
        (
            accounts,
            Credentials { people, rig_token, rig_apps, webhook_secret: Uuid::new_v4().simple().to_string() },
        )
    }

    pub fn add_user(&mut self, login: &str, role: Role) -> String {
        let id = 101 + (self.users.len() + self.deleted.len()) as u64;
        let account = self.find(login).unwrap_or(Account { id, login: login.to_owned(), kind: Kind::User });
        self.set_role(&account, role);
        self.issue("ghp", Caller::new(account, Grant::User(role)), None)
    }

    /// Returns a token of the App's that does not expire.
    pub fn install(&mut self, app: App) -> String {
        let caller = Caller::new(app.bot(), Grant::Installation(app.permissions.clone()));
        self.apps.push(app);
        self.issue("ghs", caller, None)
    }

    pub fn delete_user(&mut self, account: Account) {
        self.users.retain(|(user, _)| *user != account);
        self.tokens.retain(|_, token| token.caller.account != account);
        self.deleted.push(account);
    }

    pub fn is_deleted(&self, account: &Account) -> bool {
        self.deleted.contains(account)
    }

    pub fn regenerate_rig_token(&mut self) -> String {
        let old = self.tokens.iter().find(|(_, token)| token.caller.is_rig).map(|(secret, _)| secret.clone());
        let old = old.and_then(|secret| self.tokens.remove(&secret)).expect("rig has a token");
        self.issue("ghp", old.caller, None)
    }

    pub fn set_rig_token(&mut self, kind: PersonalToken) {
        let callers = self.tokens.values_mut().map(|token| &mut token.caller);
        callers.filter(|caller| caller.is_rig).for_each(|caller| caller.token = kind);
    }

    /// Whether this account's reviews count under branch rules.
    pub fn has_write_access(&self, account: &Account) -> bool {
        let may_push = |app: &App| app.permissions.get("contents") >= Some(&Level::Write);
        self.role(account) >= Some(Role::Write) || self.app_behind(account).is_some_and(may_push)
    }

    pub fn set_role(&mut self, account: &Account, role: Role) {
        self.users.retain(|(user, _)| user != account);
        self.users.push((account.clone(), role));
    }

    /// Bots have none.
    pub fn role(&self, account: &Account) -> Option<Role> {
        self.users.iter().find(|(user, _)| user == account).map(|(_, role)| *role)
    }

    pub fn all(&self) -> impl Iterator<Item = Account> {
        let users = self.users.iter().map(|(user, _)| user.clone());
        users.chain(self.apps.iter().map(App::bot)).chain([Account::owner()])
    }

    pub fn find(&self, login: &str) -> Option<Account> {
        self.all().find(|account| account.login.eq_ignore_ascii_case(login))
    }

    pub fn app_behind(&self, account: &Account) -> Option<&App> {
        self.apps.iter().find(|app| app.bot() == *account)
    }

    pub fn issue(&mut self, prefix: &str, caller: Caller, expires: Option<Time>) -> String {
        let token = format!("{prefix}_{}", Uuid::new_v4().simple());
        self.tokens.insert(token.clone(), Token { caller, expires });
        token
    }

    pub fn expire_installation_tokens(&mut self) {
        self.tokens.values_mut().filter_map(|token| token.expires.as_mut()).for_each(|at| *at = Time::now());
    }

    /// Reads an `Authorization` header. `None` means bad credentials.
    pub fn identify(&self, authorization: &str) -> Option<Caller> {
        if authorization.is_empty() {
            return Some(Caller::anonymous());
        }
        let secret = match authorization.split_once(' ')? {
            (scheme, encoded) if scheme.eq_ignore_ascii_case("basic") => {
                let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
                pair.split_once(':')?.1.to_owned()
            }
            (scheme, secret) if ["bearer", "token"].contains(&scheme.to_lowercase().as_str()) => {
                secret.to_owned()
            }
            _ => return None,
        };
        let Some(token) = self.tokens.get(&secret) else {
            let app = self.apps.iter().find(|app| app.signed(&secret))?;
            return Some(Caller { is_rig: true, ..Caller::new(app.bot(), Grant::App(app.clone())) });
        };
        let mut caller = token.caller.clone();
        // A role may have changed since the token was issued.
        if let Some(role) = self.role(&caller.account) {
            caller.grant = Grant::User(role);
        }
        token.expires.is_none_or(|at| Time::now() < at).then_some(caller)
    }
}
