//! From a connection and its pass to someone whose name can be believed.

use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use sylvite_auth::Refusal;
use sylvite_common::config::MasterConfig;
use sylvite_common::job::Via;
use sylvite_common::rules::{Holder, Page, is_reserved};
use sylvite_common::{Map, map};
use sylvite_transport::local::{Account, Denial, Pass, Proof, Session};

use super::Rights;
use super::throttle::Try;
use super::tokens::{self, Token};
use crate::audit;
use crate::local::own_name;
use crate::master::{Asker, Master};

const MAX_NAME: usize = 256;

/// Ten years.
const MAX_LIFETIME: Duration = Duration::from_secs(315_360_000);

/// Only this module can make one, and every request needs one.
pub(crate) struct Caller {
    pub(super) who: Asker,
    pub(super) standing: Standing,
    /// `None` for a client of the API.
    pub(super) account: Option<Account>,
    /// That by which they were let in.
    config: Arc<MasterConfig>,
}

#[derive(Clone)]
pub(super) enum Standing {
    Operator,
    /// By `publisher_acl`.
    Guest,
    LoggedIn(Arc<Token>, Means),
    /// A client of the API with no account.
    Stranger,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Means {
    Password,
    Token,
    Bearer,
}

impl Caller {
    pub async fn verify(master: &Master, account: Account, pass: Option<Pass>) -> Result<Self, Denial> {
        let address = pass.as_ref().and_then(|it| it.from).filter(|_| account.is_operator);
        let from = address.map_or_else(|| format!("local:{}", account.name), |it| it.to_canonical().to_string());
        let (door, config) = (Door { master, from }, master.config());
        let (who, standing) = match pass.map(|it| it.proof) {
            None if account.is_operator => (Asker::user(&account.name), Standing::Operator),
            None => (door.guest(&account.name).await?, Standing::Guest),
            Some(Proof::Stranger) if account.is_operator => (door.asker("", "none", None), Standing::Stranger),
            Some(Proof::Stranger) => return Err(door.refuse(Map::new(), "only the API may speak for a stranger")),
            Some(Proof::Password { eauth, username, password }) => door.password(&eauth, &username, &password).await?,
            Some(Proof::Token(secret)) => door.token(&secret).await?,
            Some(Proof::Bearer(bearer)) => door.bearer(&bearer).await?,
        };
        if let (Some(why), false) = (master.access.audit.failure(), matches!(standing, Standing::Operator)) {
            tracing::warn!("{} is refused, because the audit trail cannot be written: {why}", who.user);
            return Err(Denial::Forbidden("the master cannot write its audit trail, so only root may use it".into()));
        }
        Ok(Self { who, standing, account: address.is_none().then_some(account), config })
    }

    /// Ends when the master has another config than the one that let them in.
    pub async fn outdated(&self, master: &Master) {
        _ = master.config.watch().wait_for(|now| !Arc::ptr_eq(now, &self.config)).await;
    }

    /// The same person, with the rights that they have now.
    pub async fn renewed(&self, master: &Master) -> Result<Self, Denial> {
        let from = self.who.via.as_ref().map(|via| via.from.clone()).unwrap_or_default();
        let (door, config) = (Door { master, from }, master.config());
        let (who, standing) = match &self.standing {
            Standing::Operator | Standing::Stranger => (self.who.clone(), self.standing.clone()),
            Standing::Guest => (door.guest(&self.who.user).await?, Standing::Guest),
            Standing::LoggedIn(token, means) => door.enter(token.clone(), *means).await.map_err(|why| {
                door.refuse(map! { "user" => &token.name }, &why);
                Denial::Unknown(
                    "Authentication error occurred: the master's new config has no rules for this login".into(),
                )
            })?,
        };
        Ok(Self { who, standing, account: self.account.clone(), config })
    }

    pub async fn up_to_date(self, master: &Master) -> Result<Self, Denial> {
        if Arc::ptr_eq(&master.config(), &self.config) { Ok(self) } else { self.renewed(master).await }
    }

    /// Gives a token for the password that this caller came with.
    pub async fn log_in(&self, master: &Master, wish: Option<Duration>) -> Result<Result<Session, String>, Denial> {
        let Standing::LoggedIn(login, Means::Password) = &self.standing else {
            return Err(self.forbid(master, "login", "a token is given only for a password"));
        };
        let (config, Token { name, eauth, groups, from, start, .. }) = (&master.config().access, &**login);
        let lifetime = wish.filter(|_| config.own_expiry.includes(eauth, name)).unwrap_or(config.token_expire);
        let (name, eauth, groups, from) = (name.clone(), eauth.clone(), groups.clone(), from.clone());
        let expire = start + lifetime.min(MAX_LIFETIME).as_secs_f64();
        let token = Token { hash: String::new(), name, eauth, groups, from, start: *start, expire };
        Ok(master.access.tokens.add(master, token).await.map(|(secret, token)| {
            master.access.audit.record("token", token.described());
            Session { token: Some(secret), ..self.session_of(&token) }
        }))
    }

    pub async fn log_out(&self, master: &Master) -> Result<Result<(), String>, Denial> {
        let Standing::LoggedIn(token, Means::Token) = &self.standing else {
            return Err(self.forbid(master, "logout", "there is no token of this master to revoke"));
        };
        self.record(master, "logout", map! { "id" => token.id() });
        Ok(master.access.tokens.revoke(master, std::slice::from_ref(token)).await)
    }

    pub fn session(&self, master: &Master) -> Result<Session, Denial> {
        match &self.standing {
            Standing::LoggedIn(token, _) => Ok(self.session_of(token)),
            _ => Err(self.forbid(master, "session", "nobody has logged in")),
        }
    }

    /// Ends when their token is revoked.
    pub async fn revoked(&self, master: &Master) -> Denial {
        match &self.standing {
            Standing::LoggedIn(token, Means::Token) => master.access.tokens.revoked(token).await,
            _ => std::future::pending().await,
        }
        Denial::Unknown("Authentication error occurred: the token has been revoked".into())
    }

    /// Ends when their login does. A password counts for as long as a token would.
    pub async fn expired(&self) -> Denial {
        let Standing::LoggedIn(token, _) = &self.standing else { return std::future::pending().await };
        let left = Duration::try_from_secs_f64(token.expire - tokens::now()).unwrap_or_default();
        tokio::time::sleep(left.min(MAX_LIFETIME)).await;
        Denial::Unknown("Authentication error occurred: the login has expired".into())
    }

    fn session_of(&self, Token { name, eauth, groups, start, expire, .. }: &Token) -> Session {
        let perms = self.who.rights.as_ref().map(|it| it.written()).unwrap_or_default();
        let (name, eauth, groups) = (name.clone(), eauth.clone(), groups.clone());
        Session { token: None, name, eauth, groups, start: *start, expire: *expire, perms }
    }
}

/// Where someone is coming in.
struct Door<'a> {
    master: &'a Master,
    from: String,
}

type Entered = Result<(Asker, Standing), Denial>;

impl Door<'_> {
    async fn guest(&self, name: &str) -> Result<Asker, Denial> {
        let rights = Rights::of(self.master, None, name, &[]).await;
        if rights.is_empty() || is_reserved(name) {
            self.refuse(map! { "user" => name }, "`publisher_acl` has no rule for this account");
            let why = format!("Authentication error occurred: `publisher_acl` has no rule for {name}; log in with -a");
            return Err(Denial::Unknown(why));
        }
        Ok(self.asker(name, "local", Some(rights)))
    }

    async fn password(&self, eauth: &str, name: &str, password: &str) -> Entered {
        let claim = map! { "user" => format!("{name:.MAX_NAME$}"), "eauth" => format!("{eauth:.32}") };
        let (throttle, attempt) = (&self.master.access.throttle, Try::new(&self.from, &format!("{name:.MAX_NAME$}")));
        let _turn = throttle.turn(&attempt).await;
        let wait = throttle.wait(&attempt, Instant::now());
        if !wait.is_zero() {
            self.refuse(claim, "too many logins have failed, so the password was not tried");
            return Err(Denial::Slowed { seconds: wait.as_secs_f64().ceil() as u64 });
        }
        let checked = match self.obstacle(eauth, name) {
            Some(why) => Err(Refusal::Wrong(why)),
            None => self.master.access.logins.get().check_password(eauth, name, password).await,
        };
        match self.admit(eauth, checked, Means::Password).await {
            Ok(entered) => {
                throttle.succeeded(&attempt);
                self.master.access.audit.record("login", entered.0.described());
                Ok(entered)
            }
            Err(why) => {
                throttle.failed(attempt, Instant::now());
                Err(self.refuse(claim, &why))
            }
        }
    }

    async fn token(&self, secret: &str) -> Entered {
        let entered = match self.master.access.tokens.find(secret) {
            Ok(token) => self.enter(token, Means::Token).await,
            Err(why) => Err(why),
        };
        entered.map_err(|why| {
            self.refuse(Map::new(), &why);
            Denial::Unknown("Authentication error occurred: the token has expired or is not valid".into())
        })
    }

    async fn bearer(&self, bearer: &str) -> Entered {
        let checked = match self.obstacle("oidc", "-") {
            Some(why) => Err(Refusal::Wrong(why)),
            None => self.master.access.logins.get().check_bearer(bearer).await,
        };
        let entered = self.admit("oidc", checked, Means::Bearer).await;
        let entered = entered.map_err(|why| self.refuse(map! { "eauth" => "oidc" }, &why))?;
        self.master.access.audit.record_first(&[bearer, &self.from].join(" "), "login", entered.0.described());
        Ok(entered)
    }

    fn obstacle(&self, eauth: &str, name: &str) -> Option<String> {
        let config = self.master.config();
        let book = config.access.external.get(eauth);
        // That of the master's own user is common for the API's, so it is enough that it is spelled out.
        let is_named = |page: &Page| matches!(&page.holder, Holder::Users(it) if it.as_str() == name);
        let is_reserved =
            is_reserved(name) || (name == own_name() && !book.is_some_and(|it| it.0.iter().any(is_named)));
        if book.is_none() {
            Some("`external_auth` does not have this backend".into())
        } else if name.is_empty() || name.len() > MAX_NAME || name.contains(char::is_control) {
            Some(format!("the name is empty, longer than {MAX_NAME} bytes, or has a control character"))
        } else {
            is_reserved.then(|| "nobody may log in under this name".into())
        }
    }

    async fn admit(
        &self,
        eauth: &str,
        checked: Result<sylvite_auth::Account, Refusal>,
        means: Means,
    ) -> Result<(Asker, Standing), String> {
        let sylvite_auth::Account { name, groups, expires, .. } = checked.map_err(|why| why.to_string())?;
        let (start, stated) = (tokens::now(), expires.and_then(|it| it.duration_since(UNIX_EPOCH).ok()));
        let expire =
            stated.map_or(start + self.master.config().access.token_expire.as_secs_f64(), |it| it.as_secs_f64());
        let login =
            Token { hash: String::new(), name, eauth: eauth.into(), groups, from: self.from.clone(), start, expire };
        self.enter(login.into(), means).await
    }

    /// Rules are looked up at each use, so a token has those of today.
    async fn enter(&self, token: Arc<Token>, means: Means) -> Result<(Asker, Standing), String> {
        let Token { name, eauth, groups, .. } = &*token;
        self.obstacle(eauth, name).map_or(Ok(()), Err)?;
        let rights = Rights::of(self.master, Some(eauth), name, groups).await;
        if rights.is_empty() {
            return Err(format!("`external_auth` has no rule for {name}, or for the groups {groups:?}"));
        }
        Ok((self.asker(name, eauth, Some(rights)), Standing::LoggedIn(token, means)))
    }

    fn asker(&self, name: &str, eauth: &str, rights: Option<Rights>) -> Asker {
        let via = Via { eauth: eauth.into(), from: self.from.clone(), by_runner: false };
        Asker { via: Some(via.into()), rights: Some(rights.unwrap_or_default().into()), ..Asker::user(name) }
    }

    /// The reason goes on record. Whoever tried learns nothing from the answer.
    fn refuse(&self, mut claim: Map, why: &str) -> Denial {
        let source = format!("{} from {}", if claim.contains_key("user") { "logins" } else { "tokens" }, self.from);
        claim.extend(map! { "from" => &self.from, "request" => "login", "reason" => why });
        if self.master.access.audit.record_some(source, audit::REFUSAL, claim.clone()) {
            tracing::warn!("a login is refused: {}", sylvite_common::Value::from(claim).py_repr());
        }
        Denial::Unknown(
            "Authentication error occurred: the login is wrong, cannot be checked now, or has no rules".into(),
        )
    }
}
