//! Reads a Redis URL. No refusal quotes the URL, since any part of a mistyped one may be the password.

use std::fmt;

use percent_encoding::percent_decode_str;
use redis::io::tcp::TcpSettings;
use redis::{
    Client, ClientTlsConfig, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo, RedisResult,
    TlsCertificates,
};

use crate::store::{Result, StoreError};

const OPTIONS: [&str; 7] =
    ["prefix", "ca_file", "cert_file", "key_file", "master", "sentinel_user", "sentinel_password"];
const ESCAPE_HINT: &str = "in a password or an option, write @ as %40, ? as %3F, & as %26 and % as %25";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub(super) host: String,
    pub(super) port: u16,
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(out, "[{host}]:{port}") } else { write!(out, "{host}:{port}") }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    Standalone,
    Sentinel { master: String },
    Cluster,
}

pub(super) struct Location {
    pub(super) form: Form,
    /// The server, the Sentinels, or some of the Cluster's nodes.
    pub(super) seeds: Vec<Address>,
    pub(super) prefix: String,
    login: RedisConnectionInfo,
    sentinel_login: RedisConnectionInfo,
    tls: Option<TlsCertificates>,
}

fn refusal(problem: impl fmt::Display) -> StoreError {
    StoreError::Refused(format!("the `store` URL {problem}"))
}

fn decoded(text: &str) -> Result<String> {
    let text = percent_decode_str(text).decode_utf8();
    Ok(text.map_err(|_| refusal(format_args!("has a bad escape; {ESCAPE_HINT}")))?.into_owned())
}

fn login(user: Option<&str>, password: Option<&str>) -> RedisConnectionInfo {
    let mut login = RedisConnectionInfo::default().set_skip_set_lib_name();
    if let Some(user) = user.filter(|user| !user.is_empty()) {
        login = login.set_username(user);
    }
    if let Some(password) = password.filter(|password| !password.is_empty()) {
        login = login.set_password(password);
    }
    login
}

fn address(text: &str, default_port: u16) -> Result<Address> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, port.parse().ok()),
        _ => (text, Some(default_port)),
    };
    match (url::Host::parse(host), port) {
        (Ok(_), Some(port)) => Ok(Address { host: host.trim_matches(['[', ']']).to_owned(), port }),
        _ => Err(refusal(format_args!("needs each server as host or host:port; {ESCAPE_HINT}"))),
    }
}

struct Options(Vec<(&'static str, String)>);

impl Options {
    fn parse(query: &str) -> Result<Self> {
        let option = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            match OPTIONS.into_iter().find(|known| *known == name) {
                Some(name) if !value.contains('@') => Ok((name, decoded(value)?)),
                _ => {
                    Err(refusal(format_args!("takes only the options {}; {ESCAPE_HINT}", OPTIONS.join(", "))))
                }
            }
        };
        query.split('&').filter(|pair| !pair.is_empty()).map(option).collect::<Result<_>>().map(Self)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| value.as_str())
    }

    fn pem(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(path) = self.get(name) else { return Ok(None) };
        match std::fs::read(path) {
            Ok(bytes) => match memchr::memmem::find(&bytes, b"-----BEGIN") {
                Some(start) => Ok(Some(bytes[start..].to_vec())),
                None => Err(refusal(format_args!("has {name}={path}, which is not a PEM file"))),
            },
            Err(error) => Err(refusal(format_args!("has {name}={path}, which cannot be read: {error}"))),
        }
    }

    fn certificates(&self) -> Result<TlsCertificates> {
        let client_tls = match (self.pem("cert_file")?, self.pem("key_file")?) {
            (Some(client_cert), Some(client_key)) => Some(ClientTlsConfig { client_cert, client_key }),
            (None, None) => None,
            _ => return Err(refusal("needs both cert_file and key_file, or neither")),
        };
        Ok(TlsCertificates { client_tls, root_cert: self.pem("ca_file")? })
    }
}

impl Location {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (credentials, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
        let scheme = scheme.to_ascii_lowercase().replace("valkey", "redis");
        let (transport, form) = scheme.split_once('+').unwrap_or((&scheme, ""));
        if !matches!((transport, form), ("redis" | "rediss", "" | "sentinel" | "cluster")) {
            return Err(refusal(
                "must start with redis://, redis+sentinel:// or redis+cluster://, or with rediss in place of \
                 redis for TLS; for the embedded store, give a folder",
            ));
        }
        let options = Options::parse(query)?;
        let form = match (form, options.get("master")) {
            ("sentinel", Some(master)) => Form::Sentinel { master: master.to_owned() },
            ("sentinel", None) => {
                return Err(refusal("needs the name that the Sentinels use: add ?master=NAME"));
            }
            (_, Some(_)) => return Err(refusal("names a master, so it must start with redis+sentinel://")),
            ("cluster", _) => Form::Cluster,
            _ => Form::Standalone,
        };
        let default_port = if matches!(form, Form::Sentinel { .. }) { 26379 } else { 6379 };
        let seeds = servers
            .split(',')
            .map(|server| address(server.trim(), default_port))
            .collect::<Result<Vec<_>>>()?;
        if form == Form::Standalone && seeds.len() > 1 {
            return Err(refusal(
                "lists several servers, so it must start with redis+sentinel:// or redis+cluster://",
            ));
        }
        let database = match if database.is_empty() { Ok(0) } else { database.parse::<u16>() } {
            Ok(number) if number == 0 || form != Form::Cluster => number,
            Ok(_) => {
                return Err(refusal(
                    "names a database, but a Cluster has only one; use ?prefix=NAME instead",
                ));
            }
            Err(_) => return Err(refusal("may have only a database number after the servers, such as /0")),
        };
        let prefix = options.get("prefix").unwrap_or("trailhook").trim_end_matches(':');
        if prefix.is_empty() || prefix.contains(['{', '}']) {
            return Err(refusal("needs a prefix that is not empty and has no braces"));
        }
        let certificates = options.certificates()?;
        if transport == "redis" && (certificates.root_cert.is_some() || certificates.client_tls.is_some()) {
            return Err(refusal("names certificates but does not use TLS; start it with rediss"));
        }
        let Some((user, password)) =
            credentials.split_once(':').or(credentials.is_empty().then_some(("", "")))
        else {
            return Err(refusal("needs a colon before the password, as in user:password@ or :password@"));
        };
        Ok(Self {
            form,
            seeds,
            prefix: prefix.to_owned(),
            login: login(Some(&decoded(user)?), Some(&decoded(password)?)).set_db(database.into()),
            sentinel_login: login(options.get("sentinel_user"), options.get("sentinel_password")),
            tls: (transport == "rediss").then_some(certificates),
        })
    }

    pub(super) fn client(&self, address: &Address) -> RedisResult<Client> {
        self.client_with(address, &self.login)
    }

    /// A client for a server that is asked where the primaries are.
    pub(super) fn seed_client(&self, address: &Address) -> RedisResult<Client> {
        let is_sentinel = matches!(self.form, Form::Sentinel { .. });
        self.client_with(address, if is_sentinel { &self.sentinel_login } else { &self.login })
    }

    fn client_with(&self, address: &Address, login: &RedisConnectionInfo) -> RedisResult<Client> {
        let Address { host, port } = address.clone();
        let address = match self.tls {
            Some(_) => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            None => ConnectionAddr::Tcp(host, port),
        };
        let info = address.into_connection_info()?.set_redis_settings(login.clone());
        let info = info.set_tcp_settings(TcpSettings::default().set_nodelay(true));
        match &self.tls {
            Some(certificates) => {
                crate::tls::provider();
                Client::build_with_tls(info, certificates.clone())
            }
            None => Client::open(info),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_url_is_read() {
        let url = "rediss+sentinel://app:p%40ss/w@rd@a,[::1]:5000/2?master=main&prefix=hooks:&sentinel_password=a+b";
        let location = Location::parse(url).unwrap();
        assert_eq!(location.form, Form::Sentinel { master: "main".into() });
        assert_eq!(
            location.seeds.iter().map(Address::to_string).collect::<Vec<_>>(),
            ["a:26379", "[::1]:5000"]
        );
        let login = &location.login;
        assert_eq!((login.username(), login.password(), login.db()), (Some("app"), Some("p@ss/w@rd"), 2));
        assert_eq!(location.sentinel_login.password(), Some("a+b"));
        assert_eq!(location.prefix, "hooks");
        assert!(location.tls.is_some());
    }

    #[test]
    fn a_bad_url_is_refused_with_the_fix_and_without_the_password() {
        for (url, fix) in [
            ("postgres://u:hunter2@db", "must start with redis://"),
            ("redis://:hun?hunter2@cache", "%3F"),
            ("redis://user:hunter2", "host:port"),
            ("redis://hunter2@cache", "colon"),
            ("redis://:hunter2@", "host:port"),
            ("redis://:hunter2@a,b", "redis+cluster://"),
            ("redis://:hunter2@a/zero", "database number"),
            ("redis://:hunter2@a?prefx=b", "prefix, ca_file"),
            ("redis://:hunter2@a?prefix={b}", "braces"),
            ("redis+sentinel://:hunter2@a", "?master=NAME"),
            ("redis+cluster://:hunter2@a/1", "?prefix=NAME"),
            ("rediss://:hunter2@a?ca_file=no-such.pem", "no-such.pem, which cannot be read"),
            ("rediss://:hunter2@a?ca_file=Cargo.toml", "not a PEM file"),
        ] {
            let message = Location::parse(url).err().expect(url).to_string();
            assert!(message.contains(fix) && !message.contains("hunter2"), "{url}: {message}");
        }
    }
}
