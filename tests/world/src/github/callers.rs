//! Who is behind a request, and what their credential lets them do.

use super::{
    accounts::{Account, Kind, Role},
    apps::{App, Level, Permissions},
    call::Refusal,
};

/// The kinds of a user's token.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PersonalToken {
    /// With the scopes `repo` and `workflow`.
    #[default]
    Classic,
    ClassicWithoutWorkflow,
    /// With every permission that one can have, which leaves out the Checks API.
    FineGrained,
}

#[derive(Clone)]
pub enum Grant {
    Anonymous,
    User(Role),
    Installation(Permissions),
    /// An App's JWT, which serves only to find installations and get their tokens.
    App(App),
}

#[derive(Clone)]
pub struct Caller {
    pub account: Account,
    pub grant: Grant,
    /// Matters only if the grant is a user's.
    pub token: PersonalToken,
    /// Whether the credential is one that the world gave to rig.
    pub is_rig: bool,
}

/// What an operation asks of its caller. An installation needs any one of the scopes.
#[derive(Clone, Copy)]
pub enum Access {
    /// Installations are held to their permissions here too, as they would be in a private repo.
    Read(&'static [&'static str]),
    /// A user needs this role.
    Write(&'static [&'static str], Role),
    AppItself,
}

impl Caller {
    pub fn anonymous() -> Self {
        let account = Account { id: 0, login: "anonymous".to_owned(), kind: Kind::User };
        Self::new(account, Grant::Anonymous)
    }

    pub fn new(account: Account, grant: Grant) -> Self {
        Self { account, grant, token: PersonalToken::default(), is_rig: false }
    }

    /// The `X-OAuth-Scopes` header, which only a classic token gets.
    pub fn oauth_scopes(&self) -> Option<&'static str> {
        match (&self.grant, self.token) {
            (Grant::User(_), PersonalToken::Classic) => Some("repo, workflow"),
            (Grant::User(_), PersonalToken::ClassicWithoutWorkflow) => Some("repo"),
            _ => None,
        }
    }

    pub fn require(&self, access: Access) -> Result<(), Refusal> {
        let installation = |granted: &Permissions, scopes: &[&str], level| {
            let enough = scopes.iter().any(|scope| granted.get(*scope).is_some_and(|has| *has >= level));
            if enough { Ok(()) } else { Err(Refusal::missing_permission(scopes, level)) }
        };
        match (&self.grant, access) {
            (Grant::App(_), Access::AppItself) => Ok(()),
            (_, Access::AppItself) => Err(Refusal::new(401, "A JSON web token could not be decoded")),
            (Grant::App(_), _) => Err(Refusal::new(401, "Bad credentials")),
            (Grant::User(_), Access::Read(["checks"]) | Access::Write(["checks"], _))
                if self.token == PersonalToken::FineGrained =>
            {
                Err(Refusal::new(403, "Resource not accessible by personal access token"))
            }
            (Grant::Anonymous | Grant::User(_), Access::Read(_)) => Ok(()),
            (Grant::Anonymous, Access::Write(..)) => Err(Refusal::new(401, "Requires authentication")),
            (Grant::User(role), Access::Write(_, needed)) if *role >= needed => Ok(()),
            // GitHub hides the endpoints that need push access from those who lack it.
            (Grant::User(_), Access::Write(_, Role::Write)) => Err(Refusal::not_found()),
            (Grant::User(_), Access::Write(..)) => {
                Err(Refusal::new(403, "Must have admin rights to Repository."))
            }
            (Grant::Installation(has), Access::Read(scopes)) => installation(has, scopes, Level::Read),
            (Grant::Installation(has), Access::Write(scopes, _)) => installation(has, scopes, Level::Write),
        }
    }

    /// For what an operation allows only to some of its callers. Apps are bound by scopes alone.
    pub fn ranks(&self, role: Role) -> bool {
        matches!(self.grant, Grant::Installation(_)) || matches!(self.grant, Grant::User(has) if has >= role)
    }
}
