//! A NATS server's operator mode, in which clients sign in with a `.creds` file.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use nkeys::KeyPair;
use serde_json::{Value, json};

/// One account with JetStream, and one user in it.
pub(crate) struct Operator {
    /// The server's configuration file.
    pub(crate) settings: String,
    /// The user's `.creds` file.
    pub(crate) credentials: String,
}

impl Operator {
    pub(crate) fn new() -> Self {
        let (operator, user) = (KeyPair::new_operator(), KeyPair::new_user());
        let [account, system] = [(); 2].map(|()| KeyPair::new_account());
        let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "wildcards": true,
            "mem_storage": -1, "disk_storage": -1, "streams": -1, "consumer": -1});
        let settings = json!({
            "operator": token(&operator, &operator, json!({"type": "operator"})),
            "system_account": system.public_key(),
            "resolver": "MEMORY",
            "resolver_preload": {
                account.public_key(): token(&operator, &account, json!({"type": "account", "limits": limits})),
                system.public_key(): token(&operator, &system, json!({"type": "account"})),
            },
        });
        let jwt = token(&account, &user, json!({"type": "user", "subs": -1, "data": -1, "payload": -1}));
        let part = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
        let credentials = part("NATS USER JWT", jwt) + &part("USER NKEY SEED", user.seed().unwrap());
        Self { settings: format!("{settings:#}"), credentials }
    }
}

fn token(issuer: &KeyPair, subject: &KeyPair, mut nats: Value) -> String {
    nats["version"] = 2.into();
    let claims = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "nats": nats});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}
