use secrecy::ExposeSecret;

use super::*;

const SOURCE: &str = "[sources.s]\nsecret = 'hunter2hunter2'\n";

fn parse(text: &str) -> Result<Config, ConfigError> {
    let variables = [("SECRET", "from-the-environment\n"), ("EMPTY", ""), ("N", "7"), ("HOME", "/home/a")];
    Config::from_toml_in(text, &|name| {
        variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned())
    })
}

fn secrets(config: &Config) -> Vec<&str> {
    config.sources["s"].secrets.iter().map(ExposeSecret::expose_secret).collect()
}

#[test]
fn only_a_secret_and_a_destination_have_no_default() {
    let config = parse(&format!("{SOURCE}[destinations.app]\nurl = 'http://127.0.0.1:3000'")).unwrap();
    config.require_targets().unwrap();
    let (source, app) = (&config.sources["s"], &config.destinations["app"]);
    assert_eq!((config.listen.to_string(), config.admin_listen.port()), ("127.0.0.1:8080".into(), 8081));
    assert_eq!((config.lease.as_secs(), config.drain.as_secs(), config.max_body), (10, 25, 26 << 20));
    assert_eq!(
        (source.provider, source.defaults.window.as_secs(), source.defaults.max_wait.as_secs()),
        ("generic", 5, 60)
    );
    assert_eq!((app.retries.len(), app.timeout.as_secs(), app.concurrency), (9, 30, 64));
}

#[test]
fn each_mistake_is_refused_with_its_line_and_its_fix() {
    let in_source = [
        ("widow = '1s'", "3: `sources.s.widow` is an unknown key. Did you mean `window`?"),
        ("provider = 'strip'", "3: `sources.s.provider` is unknown. Did you mean `stripe`?"),
        ("retention = '1d'", "3: `sources.s.retention` belongs at the top level"),
        ("window = 5", "3: `sources.s.window` is 5, but must be a duration with a unit"),
        ("window = '10s'\nmax_wait = '5s'", "3: `window` (10s) is longer than `max_wait` (5s)"),
        (
            "max_wait = '9s'\n[[sources.s.rules]]\nwindow = '1m'",
            "5: `window` (1m) is longer than `max_wait` (9s)",
        ),
        ("collapse = 'nevr'", "Did you mean `never`?"),
        (
            "collapse = 'batch'\nmax_batch = 1001",
            "4: `sources.s.max_batch` is 1001, but must be a whole number from 1 to 1000",
        ),
        ("object = 'data.id'", "put it in braces: {data.id}"),
        ("event_id = 'uuid'", "would be the same for every event"),
        ("tenant = '{header:Authorization}'", "never stored or forwarded"),
        ("secret_file = 'x'", "3: `sources.s.secret_file` cannot be used with `secret`"),
        ("signature.signs = '{url}'", "`signs` must hold {body}"),
        ("signature = { timestamp_header = 'T', signs = '{body}' }", "protects nothing"),
        ("tolerance = '1m'", "applies only to a signature with a timestamp"),
        ("window = '1s", "3: this is not TOML at column 1"),
        ("[sources.'a/b']", "3: `sources.a/b` cannot be used"),
        ("[[destinations]]", "such as [destinations.main]"),
    ];
    let in_destination = [
        ("url = 'localhost:3000'", "4: `destinations.d.url` must start with http://"),
        ("url = 'http://{host}/x'", "placeholder in its host"),
        ("url = 'http://a{type}'", "placeholder in its host"),
        ("url = 'http://a/${MISSING}'", "4: `destinations.d.url` needs the environment variable MISSING"),
        ("url = 'http://a'\ncommand = ['b']", "5: `destinations.d.command` cannot be used with `url`"),
        ("url = 'http://a'\nheaders.Content-Length = 1", "is set by Trailhook"),
        ("command = ['./a']", "3: `destinations.d` runs a command, so it needs a `timeout`"),
        ("command = './a b'", "must be a list"),
        ("command = ['{program}']", "no placeholder"),
        ("cwd = '/'", "applies only to a destination with a `command`"),
        ("sources = ['ss']", "names `ss`, which is no source"),
        ("events = []", "is an empty list"),
        ("retries = 3", "must be a list of up to 1000 waits"),
        ("rate = '0/s'", "must be a rate"),
        ("window = '1s'", "belongs in a source"),
    ];
    let whole = [
        ("[sources.s]", "1: `sources.s` needs a `secret`"),
        ("[sources.s]\nsecret = '${EMPTY}'", "2: `sources.s.secret` (from EMPTY) is empty"),
        ("[sources.s]\nsecret = 'hunter2 '", "begins or ends with a space"),
        ("[sources.s]\nsecret = hunter2", "2: this is not TOML"),
        ("[sources.s]\nprovider = 'standard'\nsecret = 'whsec_hunter2!'", "is not base64"),
        ("[sources]\nsecret = 'hunter2'", "such as [sources.main]"),
        ("listen = '8080'", "1: `listen` is '8080', but must be an IP address and a port"),
        ("listen = '127.0.0.1:8081'", "are both 127.0.0.1:8081"),
        ("[limits]\nmax_buffered = '1MiB'", "2: `limits.max_buffered` is less than `max_body`"),
    ];
    let all = (in_source.iter().map(|(text, expected)| (format!("{SOURCE}{text}"), expected)))
        .chain(
            in_destination
                .iter()
                .map(|(text, expected)| (format!("{SOURCE}[destinations.d]\n{text}"), expected)),
        )
        .chain(whole.iter().map(|(text, expected)| ((*text).to_owned(), expected)));
    for (text, expected) in all {
        for saved in [text.clone(), format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))] {
            let message = parse(&saved).unwrap_err().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{saved}\n{message}");
        }
    }
}

#[test]
fn a_destination_without_a_target_is_for_a_rust_handler() {
    let mut config =
        parse(&format!("{SOURCE}[destinations.own]\ntimeout = '1s'\n[destinations.web]\nurl = 'http://a'"))
            .unwrap();
    assert!(
        config.require_targets().unwrap_err().to_string().contains(":3: `destinations.own` needs a `url`")
    );
    config.add_handler_destination("own").unwrap();
    config.add_handler_destination("new").unwrap();
    assert_eq!(["own", "new"].map(|name| config.destinations[name].timeout.as_secs()), [1, 30]);
    assert!(config.add_handler_destination("web").is_err());
}

#[test]
fn variables_fill_any_value_and_can_be_escaped() {
    let config = parse("[sources.s]\nsecret = ['${SECRET}', 'a$${B}$c', '${EMPTY:-other}']\n[destinations.d]\nconcurrency = '${N}'").unwrap();
    assert_eq!(secrets(&config), ["from-the-environment", "a${B}$c", "other"]);
    assert_eq!(config.destinations["d"].concurrency, 7);
    assert!(!format!("{config:?}").contains("from-the-environment"));
}

#[test]
fn durations_and_rates_mean_what_people_mean() {
    let config = parse(&format!(
        "{SOURCE}window = '2h'\n[destinations.d]\ntimeout = '5M'\nrate = '600/m'\ntenant_rate = '5 / 10s'"
    ))
    .unwrap();
    let destination = &config.destinations["d"];
    assert_eq!(
        (config.sources["s"].defaults.max_wait.as_secs(), destination.timeout.as_secs()),
        (24 * 3600, 300)
    );
    let rates = [destination.rate, destination.tenant_rate]
        .map(|rate| rate.map(|rate| (rate.count, rate.period.as_secs())));
    assert_eq!(rates, [Some((600, 60)), Some((5, 10))]);
}

#[test]
fn commands_inherit_neither_the_variables_that_were_read_nor_copies_of_secrets() {
    let config = parse("store = '${HOME}/data'\n[sources.s]\nsecret = '${SECRET}'").unwrap();
    let hides = |(name, value): (&str, &str)| config.private.hides(name.as_ref(), value.as_ref());
    assert_eq!(
        [("SECRET", "x"), ("COPY", "key=from-the-environment"), ("TRAILHOOK_STORE", "x")].map(hides),
        [true; 3]
    );
    assert_eq!([("HOME", "/home/a"), ("EDITOR", "vi")].map(hides), [false; 2]);
}

#[test]
fn the_environment_overrides_the_addresses_and_the_store() {
    let environment = |name: &str| match name {
        "TRAILHOOK_LISTEN" => Some("0.0.0.0:1".to_owned()),
        "TRAILHOOK_ADMIN_LISTEN" => Some(String::new()),
        "TRAILHOOK_STORE" => Some("redis://cache".to_owned()),
        _ => None,
    };
    let config =
        Config::from_toml_in("listen = '${UNSET}'\nadmin_listen = 'localhost:2'\nstore = 'a'", &environment)
            .unwrap();
    let settings = [config.listen.to_string(), config.admin_listen.to_string(), config.store.to_string()];
    assert_eq!(settings, ["0.0.0.0:1", "127.0.0.1:2", "redis://cache"]);
}

#[test]
fn paths_are_relative_to_the_file_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let text = "\u{feff}[sources.s]\r\nsecret_file = 'secret'\r\n[destinations.d]\r\ncommand = ['./a']\r\ntimeout = '1s'\r\n";
    std::fs::write(folder.path().join("t.toml"), text).unwrap();
    std::fs::write(folder.path().join("secret"), "\u{feff}new\r\n\r\nold\r\n").unwrap();
    let config = Config::load(folder.path().join("t.toml")).unwrap();
    assert_eq!(secrets(&config), ["new", "old"]);
    assert_eq!(Path::new(&config.store.to_string()), folder.path().join("trailhook-data"));
    assert!(
        matches!(&config.destinations["d"].target, Target::Command(command) if command.cwd == folder.path())
    );
}

#[test]
fn a_provider_a_url_and_a_secret_are_a_whole_configuration() {
    let config = Config::forwarding("Stripe", "http://127.0.0.1:3000/{type}", "it's ${odd}\"").unwrap();
    config.require_targets().unwrap();
    assert_eq!(config.sources["stripe"].secrets[0].expose_secret(), "it's ${odd}\"");
    let refusal = Config::forwarding("stripe", "http://a", "").unwrap_err().to_string();
    assert!(refusal.contains("(from TRAILHOOK_SECRET) is empty"), "{refusal}");
}
