//! The places that rows come from: Postgres, SQLite, URLs and commands.

use serde_json::{Value, json};

use super::mock::{Api, Asked, reply};
use super::{lists, reconcile};
use crate::support::{Answer, Postgres, Setup, Store, TestApp, assert_mentions, refusal};

const THEIRS: &str = r#"[{"id": 9007199254740993, "paid": true, "total": "0.10", "rate": 0.1, "at": 1700000000,
    "day": "2023-11-14", "tags": ["a", "b"], "meta": {"a": 1, "b": null}, "note": null}]"#;

fn job(toml: &str) -> Setup {
    let setup = TestApp::on(Store::Sqlite).config(&format!("[reconcile.job]\nsettle = '0s'\n{toml}"));
    setup.write_config();
    setup.file("theirs.json", THEIRS)
}

fn with_ours(ours: &str) -> Setup {
    let fields = "['paid', 'total', 'rate', 'at', 'day', 'tags', 'meta', 'note']";
    job(&format!("theirs.file = 'theirs.json'\nfields = {fields}\n[reconcile.job.ours]\n{ours}"))
}

fn refused(setup: &Setup) -> String {
    refusal(&mut setup.command(&["reconcile"]))
}

#[tokio::test(flavor = "multi_thread")]
async fn postgres_types_compare_by_meaning_and_the_query_cannot_write() {
    let postgres = Postgres::start().await;
    let sql = |statements: &str| postgres.session.sql(statements);
    sql(r#"create table t (id bigint, paid bool, total numeric(9, 4), rate real, at timestamptz, day date,
             tags text[], meta jsonb, "Note" text);
           insert into t values (9007199254740993, true, 0.1, 0.1, '2023-11-14 17:13:20-05', '2023-11-14',
             '{a,b}', '{"b": null, "a": 1.0}', null);
           create function wipe() returns setof t as 'delete from t returning *' language sql"#);
    let querying =
        |query: &str| with_ours(&format!("postgres = '{}'\nquery = '{query}'", postgres.session.url));
    assert_eq!(reconcile(&querying("select * from t"), &[])["correct"], true);

    assert_mentions(&refused(&querying("select * from wipe()")), &["read-only transaction"]);
    for writing in ["delete from t", "delete from t returning *", "commit; delete from t"] {
        refused(&querying(writing));
    }
    assert_eq!(sql("select count(*) from t"), "1");
    assert_mentions(&refused(&querying("select id from t")), &["ours", r#"no column "paid""#]);
    assert_mentions(
        &refused(&querying("table t union all table t")),
        &[r#"duplicate id "9007199254740993""#],
    );
    let slow = querying("select t.* from t, pg_sleep(600)").config("reconcile.job.timeout = '200ms'");
    slow.write_config();
    assert_mentions(&refused(&slow), &["timeout"]);

    sql(r#"update t set "Note" = '', at = at + '1 microsecond'"#);
    assert_eq!(reconcile(&querying("table t"), &[])["mismatched"][0]["fields"], json!(["at", "note"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn postgres_over_tls_is_believed_only_with_its_certificate() {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (certificate, key) = (made.cert.pem(), made.signing_key.serialize_pem());
    let files = [("server.crt", &*certificate), ("server.key", &*key), ("postgresql.auto.conf", "ssl = on")];
    let postgres = Postgres::start_with(&files).await;
    let url = postgres.session.url.replace("test@", "test:hunter2@") + "?sslmode=verify-full";
    let query = "select 9007199254740993 as id, ssl as paid from pg_stat_ssl where pid = pg_backend_pid()";
    let toml = format!(
        "theirs.file = 'theirs.json'\nfields = ['paid']\nours.postgres = '{url}'\nours.query = '{query}'"
    );
    let said = refused(&job(&toml));
    assert!(said.contains("ca_file") && !said.contains("hunter2"), "{said}");
    assert_eq!(
        reconcile(&job(&format!("{toml}\nours.ca_file = 'ca.pem'")).file("ca.pem", &certificate), &[])["correct"],
        true
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn sqlite_values_compare_by_meaning_and_the_query_cannot_write() {
    let setup = with_ours("sqlite = 'app.db'\nquery = 'select * from t'");
    assert_mentions(&refused(&setup), &["app.db", "unable to open"]);
    let database = rusqlite::Connection::open(setup.path("app.db")).unwrap();
    let row = r#"9007199254740993 as id, 1 as paid, 0.1 as total, 0.1 as rate, '2023-11-14 22:13:20' as at,
        '2023-11-14' as day, '["a","b"]' as tags, '{"b":null,"a":1}' as meta, null as note"#;
    database.execute_batch(&format!("create table t as select {row}")).unwrap();
    assert_eq!(reconcile(&setup, &[])["correct"], true);
    let setup = setup.config("reconcile.job.ours.query = 'delete from t returning *'");
    setup.write_config();
    assert_mentions(&refused(&setup), &["must only read"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commands_rows_count_only_if_it_succeeds() {
    let running = |script: &str| {
        let setup = with_ours("command = ['./rows']\nenv.GIVEN = 'theirs.json'")
            .env("HIDDEN", "secret-of-another-source");
        let setup = setup.config("sources.generic.secret = '${HIDDEN}'\nreconcile.job.timeout = '5s'");
        setup.write_config();
        setup.file("rows", &format!("#!/bin/sh\n{script}\n"))
    };
    assert_eq!(reconcile(&running(r#"test -z "$HIDDEN" && cat "$GIVEN""#), &[])["correct"], true);
    assert_eq!(reconcile(&running("true"), &[])["missing"], json!(["9007199254740993"]));
    assert_mentions(
        &refused(&running("cat theirs.json; echo lost the link >&2; exit 3")),
        &["ours", "lost the link"],
    );
    let leaking = refused(&running("echo no way in with secret-of-another-source >&2; exit 3"));
    assert_mentions(&leaking, &["no way in with [redacted]"]);
    assert_mentions(&refused(&running("cat theirs.json; sleep 600")), &["did not finish within 5s"]);
}

/// Five records, two to a page, from wherever the request's parameters say.
fn page(asked: &Asked) -> (Vec<Value>, Option<usize>) {
    let number = |name: &str| asked.param(name).map(|value| value.parse::<usize>().unwrap());
    let start = number("from")
        .or(number("page").map(|page| (page - 1) * 2))
        .or(number("last").map(|id| id + 1))
        .unwrap_or(0);
    ((start..5).take(2).map(|id| json!({"id": id})).collect(), Some(start + 2).filter(|next| *next < 5))
}

fn listing(paging: &str, answer: fn(Vec<Value>, Option<usize>) -> Answer) -> (Api, Setup) {
    let api = Api::stripe(Vec::new());
    api.interpose(move |asked, _| {
        let (records, next) = page(asked);
        (asked.request.header("x-key") == "k").then(|| answer(records, next))
    });
    let theirs = format!("url = '{}/items?token=t0ps3cret'\nheaders.X-Key = 'k'\n{paging}", api.server.url());
    let setup = job(&format!("ours.file = 'ours.csv'\nfields = []\n[reconcile.job.theirs]\n{theirs}"));
    (api, setup.file("ours.csv", "id\n1\n2\n3\n4\n5\n"))
}

#[tokio::test(flavor = "multi_thread")]
async fn every_style_of_paging_reads_the_whole_list() {
    type Style = (&'static str, fn(Vec<Value>, Option<usize>) -> Answer);
    let styles: [Style; 7] = [
        ("", |records, next| {
            next.iter().fold(reply(200, &json!(records)), |answer, next| {
                answer.header("link", &format!("<?from={next}>; rel=next"))
            })
        }),
        ("", |records, next| {
            reply(200, &json!({"results": records, "next": next.map(|next| format!("/items?from={next}"))}))
        }),
        ("paging.next = 'at.url'", |records, next| {
            reply(200, &json!({"rows": records, "at": {"url": next.map(|next| format!("?from={next}"))}}))
        }),
        ("records = 'a.b'\npaging = { cursor = 'c', param = 'from' }", |records, next| {
            reply(200, &json!({"a": {"b": records}, "c": next}))
        }),
        ("records = 'data'\npaging.after = 'last'", |records, next| {
            reply(200, &json!({"data": records, "has_more": next.is_some()}))
        }),
        ("paging.page = 'page'", |records, _| reply(200, &json!(records))),
        ("paging.offset = 'from'", |records, _| reply(200, &json!(records))),
    ];
    for (paging, answer) in styles {
        let (_api, setup) = listing(paging, answer);
        assert_eq!(lists(&reconcile(&setup, &[])), json!([["0"], ["5"], []]), "{paging}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn paging_that_cannot_be_followed_is_an_error_and_never_a_list_of_extras() {
    let (_api, unfollowed) =
        listing("", |records, next| reply(200, &json!({"data": records, "next_cursor": next})));
    let said = refused(&unfollowed);
    assert!(
        said.contains("`next_cursor` says that there are more pages") && !said.contains("t0ps3cret"),
        "{said}"
    );
    let (_api, ignored) = listing("paging.page = 'p'", |records, _| reply(200, &json!(records)));
    assert_mentions(&refused(&ignored), &["the same page again"]);
    let (_api, circular) =
        listing("", |records, _| reply(200, &json!(records)).header("link", "<?from=2>; rel=next"));
    assert_mentions(&refused(&circular), &["circle"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_secret_comes_back_in_a_refusal_or_from_a_token_command() {
    let (_api, echoed) =
        listing("headers.X-Other = 'Key hunter22'", |_, _| Answer::status(403).body("t0ps3cret hunter22"));
    assert_mentions(&refused(&echoed), &["403", "[redacted] [redacted]"]);
    let (_api, traced) = listing("api_key_command = ['./token']", |_, _| Answer::ok());
    let said = refused(&traced.file("token", "#!/bin/sh\necho + token=hunter22 >&2; exit 1"));
    assert!(said.contains("./token failed") && !said.contains("hunter22"), "{said}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_url_may_serve_csv() {
    let (_api, setup) = listing("", |_, _| Answer::ok().body("\u{feff}ID\r\n1\r\n2\r\n3\r\n4\r\n5\r\n"));
    assert_eq!(reconcile(&setup, &[])["correct"], true);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_cannot_work_is_refused_with_its_fix() {
    let sides = "theirs.file = 'a'\nours.file = 'b'\nfields = []";
    for (toml, fix) in [
        ("theirs.file = 'a'\nours.file = 'b'", "needs `fields`"),
        ("theirs.file = 'a'\nours.postgress = 'b'\nfields = []", "Did you mean `postgres`?"),
        ("theirs.file = 'a'\nours.sqlite = 'b'\nfields = []", "needs a `query`"),
        ("theirs = { file = 'a', url = 'b' }\nours.file = 'b'\nfields = []", "Keep one"),
        ("source = 'stripe'\ntheirs.list = 'customers'\nours.file = 'b'\nfields = []", "`api_key`"),
        (&format!("{sides}\nsource = 'strype'"), "Did you mean `stripe`?"),
        (&format!("{sides}\nevery = '1d'\nrepair = true"), "a repair needs `source`"),
        (&format!("{sides}\nexclude = {{}}"), "would exclude every record"),
        (&format!("{sides}\n[sources.stripe]\nrefresh = 'always'"), "needs `api_key`"),
        (&format!("{sides}\n[sources.shopify]\napi_key = 'k'"), "needs `api_url`"),
    ] {
        assert_mentions(&refused(&job(toml)), &["trailhook.toml:", fix]);
    }
}
