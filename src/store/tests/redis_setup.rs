//! Which servers are accepted, and how they are reached.

use super::servers::FSYNC;
use super::*;

#[tokio::test]
async fn a_server_that_may_evict_pending_data_is_refused() {
    let redis = Redis::start();
    redis.run::<()>("CONFIG SET maxmemory-policy allkeys-lru");
    assert_refused(&redis.url(), &["allkeys-lru", "noeviction"]).await;
    redis.run::<()>("CONFIG SET maxmemory-policy volatile-lru");
    let store = Fixture::open(&redis.url()).await;
    model::Model::new(1).advance(&store, 2).await;
    store.apply(block_of("bodies", &[1], 1)).await;
    assert!(redis.reports("expires=0"));

    redis.run::<()>("CONFIG SET maxmemory-policy allkeys-random");
    until("the change to be noticed", async || store.store.check().await.is_err()).await;
    assert!(store.commit(&commit_of([create("a")])).await.unwrap_err().to_string().contains("noeviction"));
}

#[tokio::test]
async fn strict_needs_an_fsync_or_a_replica() {
    let redis = Redis::with_arguments(&["--appendonly", "yes", "--appendfsync", "everysec"]);
    assert_refused(&redis.url(), &["appendfsync always", "replica", "relaxed"]).await;
    open(&StoreConfig { location: redis.url().into(), durability: Durability::Relaxed }).await.unwrap();
    let replica = redis.replica(&[]);
    open_at(&redis.url()).await.unwrap();
    assert_refused(&replica.url(), &["is a replica"]).await;
}

#[tokio::test]
async fn info_decides_where_config_is_denied() {
    let without_config =
        |log| Redis::with_arguments(&["--appendonly", log, "--rename-command", "CONFIG", ""]);
    open_at(&without_config("yes").url()).await.unwrap();
    assert_refused(&without_config("no").url(), &["appendonly yes"]).await;
}

#[tokio::test]
async fn an_acl_user_needs_only_the_documented_rights() {
    let redis = Redis::start();
    let rights =
        "~hooks:* +@read +@write +@scripting +@transaction +@connection -@dangerous +info +time +wait";
    redis.run::<()>(&format!("ACL SETUSER app on >hunter@2 {rights}"));
    let url = |password| format!("redis://app:{password}@{}/3?prefix=hooks", redis.address());
    let store = Fixture::open(&url("hunter%402")).await;
    store.apply(Commit { writes: vec![create("a")], ..block_of("bodies", &[1], 1) }).await;
    store.store.check().await.unwrap();
    assert!(redis.reports("db3:keys="));
    assert!(!assert_refused(&url("hunter3"), &["password in `store`"]).await.contains("hunter"));
    if !redis.reports("redis_version:6.") {
        redis.run::<()>("ACL SETUSER app -sadd");
        assert_refused(&url("hunter%402"), &["may not run SADD"]).await;
    }
    redis.run::<()>("CONFIG SET requirepass other");
    assert_refused(&redis.url(), &["password in `store`"]).await;
}

#[tokio::test]
async fn prefixes_keep_stores_apart_and_keys_are_readable() {
    let redis = Redis::start();
    Fixture::open(&redis.url()).await.apply(commit_of([create("cus_42")])).await;
    assert_eq!(Fixture::open(&format!("{}?prefix=other", redis.url())).await.record("cus_42").await, None);
    assert_eq!(redis.run::<Vec<String>>("KEYS *cus_42*"), ["trailhook:{p0-ot4}:record:cus_42/kind//source"]);
}

#[tokio::test]
async fn the_format_and_partition_count_are_those_of_the_store() {
    let redis = Redis::start();
    assert_eq!(open_at(&redis.url()).await.unwrap().partitions().len(), 1);
    redis.run::<()>("HSET trailhook:{p0-ot4}:meta partitions 12");
    assert_eq!(open_at(&redis.url()).await.unwrap().partitions().len(), 12);
    redis.run::<()>(&format!("HSET trailhook:{{p0-ot4}}:meta format {}", FORMAT + 1));
    assert_refused(&redis.url(), &["newer Trailhook"]).await;
}

#[tokio::test]
async fn an_unreachable_server_or_the_wrong_scheme_is_refused_with_the_fix() {
    let mut redis = Redis::start();
    assert_refused(&format!("redis+cluster://{}", redis.address()), &["scheme"]).await;
    assert_refused(&format!("redis+sentinel://{}?master=main", redis.address()), &["scheme"]).await;
    redis.kill();
    assert_refused(&redis.url(), &[&redis.address(), "running"]).await;
}

#[tokio::test]
async fn a_cluster_gets_equal_shares_of_partitions() {
    let cluster = Cluster::with(false, &super::servers::FSYNC);
    let store = open_at(&format!("redis+cluster://{}", cluster.servers[1].address())).await.unwrap();
    for partition in store.partitions() {
        assert_eq!(partition.commit(&commit_of([create("a")])).await.unwrap(), CommitOutcome::Committed);
    }
    for server in &cluster.servers {
        assert_eq!(server.run::<Vec<String>>("KEYS *:record:*").len(), 4);
    }
    assert_refused(&cluster.servers[0].url(), &["redis+cluster://"]).await;
}

#[tokio::test]
async fn tls_verifies_the_server_and_can_present_a_certificate() {
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    for name in ["own", "other"] {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        std::fs::write(path(&format!("{name}.pem")), identity.cert.pem()).unwrap();
        std::fs::write(path(&format!("{name}.key")), identity.signing_key.serialize_pem()).unwrap();
    }
    let (certificate, key) = (path("own.pem"), path("own.key"));
    let ports = ["--port", "0", "--tls-port", "{port}", "--tls-cluster", "yes", "--tls-replication", "yes"];
    let files = ["--tls-cert-file", &certificate, "--tls-key-file", &key, "--tls-ca-cert-file", &certificate];
    let arguments = [&FSYNC[..], &ports, &files].concat();
    let (redis, cluster) = (Redis::with_arguments(&arguments), Cluster::with(false, &arguments));
    let sentinels = servers::Sentinels::watching(
        vec![Redis::with_arguments(&arguments)],
        &[&ports[..4], &ports[6..], &files].concat(),
    );
    for url in [redis.url() + "?", cluster.url() + "?", sentinels.url() + "&"] {
        let url = format!("{}cert_file={certificate}&key_file={key}", url.replacen("redis", "rediss", 1));
        Fixture::open(&format!("{url}&ca_file={certificate}")).await.apply(commit_of([create("a")])).await;
        assert_refused(&format!("{url}&ca_file={}", path("other.pem")), &["certificate", "ca_file"]).await;
    }
    assert_refused(&redis.url(), &["rediss://"]).await;
}
