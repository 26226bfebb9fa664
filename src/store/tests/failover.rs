//! Replicas, Sentinels and Clusters.

use super::model::Model;
use super::servers::{FSYNC, Sentinels};
use super::*;

#[tokio::test]
async fn a_commit_and_its_repeat_wait_for_the_replica() {
    let primary = Redis::with_arguments(&[]);
    let mut replica = primary.replica(&[]);
    let store = Fixture::open(&primary.url()).await;
    store.apply_eventually(commit_of([create("a")])).await;
    assert_eq!(replica.run::<Vec<String>>("KEYS *:record:*").len(), 1);
    replica.signal(rustix::process::Signal::STOP);
    let commit = commit_of([create("b")]);
    for _ in 0..2 {
        assert!(store.commit(&commit).await.is_err());
    }
    replica.signal(rustix::process::Signal::CONT);
    store.apply_eventually(commit).await;
    replica.kill();
    assert!(store.commit(&commit_of([create("c")])).await.is_err());
}

#[tokio::test]
async fn sentinels_lead_to_the_new_primary_and_nothing_stays_on_the_old() {
    let mut group = Sentinels::start(2, &FSYNC);
    assert_refused(&group.url().replace("=main", "=other"), &["?master="]).await;
    assert_refused(&group.sentinels[0].url(), &["redis+sentinel://"]).await;
    let (store, mut model) = (Fixture::open(&group.url()).await, Model::new(2));
    // The old primary goes on taking writes for a while after one replica is promoted, and the other
    // replica goes on confirming them.
    let failing_over = tokio::task::spawn_blocking(move || {
        group.fail_over();
        group
    });
    while !failing_over.is_finished() {
        model.advance(&store, 1).await;
    }
    group = failing_over.await.unwrap();
    model.advance(&store, 5).await;
    model.assert_matches(&*store).await;

    group.settle();
    let primary = group.primary();
    store.apply_eventually(commit_of([])).await;
    group.servers[primary].kill();
    model.advance(&store, 2).await;
    model.assert_matches(&**store.shared()).await;
}

#[tokio::test]
async fn a_cluster_survives_a_migration_and_the_loss_of_a_primary() {
    const LAST_SLOT: u16 = 15_701;
    let cluster = Cluster::with(true, &FSYNC);
    let (store, mut model) = (Fixture::open(&cluster.url()).await, Model::new(4));
    model.advance(&store, 5).await;
    let migrating = tokio::task::spawn_blocking(move || {
        cluster.migrate(LAST_SLOT, 20, || std::thread::sleep(Duration::from_millis(30)));
        cluster
    });
    while !migrating.is_finished() {
        model.advance(&store, 1).await;
    }
    let mut cluster = migrating.await.unwrap();
    model.assert_matches(&*store).await;

    cluster.settle();
    let owner = cluster.owner(LAST_SLOT);
    cluster.servers[owner].kill();
    model.advance(&store, 2).await;
    model.assert_matches(&**store.shared()).await;
}
