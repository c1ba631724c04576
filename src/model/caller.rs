//! Who is calling, and the credential that proves it.

use std::sync::Arc;

use secrecy::SecretString;

use super::json::json_text;
use super::{KeyHash, Object, Tier, Timestamp};

/// Who is calling, as today's policy reads their credential.
#[derive(Clone, Debug)]
pub struct Caller {
    pub id: String,
    pub user: Option<String>,
    pub tenant: Option<String>,
    pub roles: Vec<String>,
    pub max_tier: Tier,
    pub token: Option<Arc<VerifiedToken>>,
    /// The claims that a command or a test gave, where there is no token.
    pub given_claims: Option<Arc<Object>>,
}

/// What was proved about a client. It is read against the policy anew for each decision, so that
/// a revocation needs no open connection to be found.
#[derive(Clone, Debug)]
pub enum Credential {
    Anonymous,
    Key(KeyHash),
    Token(Arc<VerifiedToken>),
    /// The stdio client: whoever started the process can read the files anyway.
    Local(String),
    /// An operator who acts as a caller from the command line.
    Assumed {
        caller: String,
        given: Given,
        by: Option<String>,
    },
}

/// What a command or a policy test gives in place of a token.
#[derive(Clone, Debug)]
pub struct Given {
    pub user: Option<String>,
    pub tenant: Option<String>,
    pub roles: Option<Vec<String>>,
    pub claims: Option<Arc<Object>>,
}

/// A JWT whose signature, issuer, audience and times were checked, with its claims mapped.
#[derive(Debug)]
pub struct VerifiedToken {
    /// The issuer's name in `toolbound.yaml`.
    pub issuer: String,
    /// The caller that it names, or empty if it names none.
    pub caller: String,
    pub user: Option<String>,
    pub tenant: Option<String>,
    /// `None` when the issuer maps no roles claim.
    pub roles: Option<Vec<String>>,
    pub claims: Object,
    pub expires_at: Timestamp,
    /// The token itself, kept only for token exchange. It never goes to an upstream.
    pub raw: SecretString,
    pub holder: Holder,
}

/// Who holds a token, as far as the proxy can tell.
#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    /// It came straight from an issuer, so only its claims say.
    Bearer,
    /// The proxy issued it to an MCP client, which acts for the person.
    Agent { client_id: String },
    /// The person signed in at a browser.
    Person,
}

impl VerifiedToken {
    /// The OAuth client that the token was issued to, if that is known.
    pub fn client_id(&self) -> Option<&str> {
        match &self.holder {
            Holder::Agent { client_id } => Some(client_id),
            _ => ["azp", "client_id", "cid", "appid"]
                .iter()
                .find_map(|name| self.claims.get(*name)?.as_str()),
        }
    }
}

impl Caller {
    #[cfg(any(test, fuzzing))]
    pub fn of_user(user: &str) -> Self {
        let (id, user, roles) = ("bot".into(), Some(user.into()), Vec::new());
        Self {
            id,
            user,
            tenant: None,
            roles,
            max_tier: Tier::ReadOnly,
            token: None,
            given_claims: None,
        }
    }

    pub fn claims(&self) -> Option<&Object> {
        self.token.as_ref().map(|token| &token.claims).or(self.given_claims.as_deref())
    }

    pub fn without_claims(&self) -> Self {
        Self { token: None, given_claims: None, ..self.clone() }
    }

    /// Whether the two have the same [`Self::owner`].
    pub fn has_owner_of(&self, other: &Self) -> bool {
        (&self.id, &self.user, &self.tenant) == (&other.id, &other.user, &other.tenant)
    }

    /// Caller, user and tenant as one unambiguous string: the owner of sessions, runs and keys.
    pub fn owner(&self) -> String {
        json_text(&(&self.id, &self.user, &self.tenant))
    }
}
