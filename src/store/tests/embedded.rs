use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::model::Model;
use super::*;

fn folder() -> (TempDir, String) {
    let parent = TempDir::new().unwrap();
    let path = parent.path().join("data").to_str().unwrap().to_owned();
    (parent, path)
}

fn files(path: &str) -> impl Iterator<Item = std::path::PathBuf> {
    fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path())
}

fn size(path: &str) -> u64 {
    files(path).map(|file| fs::metadata(file).unwrap().len()).sum()
}

#[tokio::test]
async fn everything_is_there_after_each_restart() {
    let (_parent, path) = folder();
    let mut model = Model::new(11);
    model.advance(&Fixture::open(&path).await, 5).await;
    for commits in [1, 2, 3, 5, 8, 13, 1] {
        let store = Fixture::open(&path).await;
        model.assert_matches(&*store).await;
        model.advance(&store, commits).await;
    }
}

#[tokio::test]
async fn the_folder_is_private_and_has_one_owner_at_a_time() {
    let (_parent, path) = folder();
    let store = Fixture::open(&path).await;
    store.apply(commit_of([create("a")])).await;
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(path.as_ref()), 0o700);
    assert_eq!(files(&path).map(|file| mode(&file)).collect::<Vec<_>>(), [0o600; 4]);
    assert_refused(&path, &[&path, "in use by another Trailhook"]).await;
}

#[tokio::test]
async fn a_newer_format_or_another_programs_file_is_refused() {
    let (_parent, path) = folder();
    drop(Fixture::open(&path).await);
    let database = Path::new(&path).join("trailhook.db");
    let edit = |sql: &str| rusqlite::Connection::open(&database).unwrap().execute_batch(sql).unwrap();
    edit(&format!("PRAGMA user_version = {}", FORMAT + 1));
    assert_refused(&path, &["newer Trailhook"]).await;
    edit("PRAGMA application_id = 0");
    assert_refused(&path, &["not a Trailhook database"]).await;
    fs::write(&database, "text ".repeat(1_000)).unwrap();
    assert_refused(&path, &["not a Trailhook database"]).await;
    assert_refused(database.to_str().unwrap(), &["as the data folder"]).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_log_stays_bounded_under_writers_and_readers_and_space_comes_back() {
    let (_parent, path) = folder();
    let store = Fixture::open(&path).await;
    let other = store.store.clone();
    let busy = tokio::spawn(async move {
        for version in 0.. {
            other.partitions()[0].find_blocks(1, 10).await.unwrap();
            assert!(other.write_document("c", "d", version, Some(b"")).await.unwrap().is_some());
        }
    });
    let (bodies, log) = (Bytes::from(vec![1; 1 << 18]), Path::new(&path).join("trailhook.db-wal"));
    let mut blocks = Vec::new();
    for _ in 0..1_200 {
        blocks.push(store.apply(block_of(bodies.clone(), &[2], 0)).await);
        assert!(fs::metadata(&log).unwrap().len() < 200 << 20, "the log holds most of all that was written");
    }
    assert!(!busy.is_finished() && store.store.revision("c").await.unwrap() > 0);
    busy.abort();
    store.delete_blocks(&blocks).await.unwrap();
    until("the files to shrink", async || size(&path) < 4 << 20).await;
}

#[tokio::test]
async fn scrubbing_leaves_no_deleted_bytes_in_any_file() {
    let (_parent, path) = folder();
    let store = Fixture::open(&path).await;
    let (mut random, mut doomed, mut model) = (fastrand::Rng::with_seed(3), Vec::new(), Model::new(5));
    for round in 0..30 {
        let id = format!("{}-private-{round}", random.u16(..2_000));
        let text = Bytes::from("private".repeat(random.usize(1..2_000)));
        let due = vec![moved(queue("a", "private"), None, Some(1))];
        let writes = vec![Write {
            due,
            new_pages: vec![(1, text.clone())],
            ..put(&id, CommitId::ABSENT, text.clone())
        }];
        doomed.push((id, store.apply(Commit { writes, ..block_of(text, &[], 0) }).await));
        model.advance(&store, 1).await;
    }
    for (id, version) in doomed {
        let due = vec![moved(queue("a", "private"), Some(1), None)];
        store
            .apply(commit_of([Write { record: None, due, dropped_pages: vec![1], ..put(&id, version, "") }]))
            .await;
        store.delete_blocks(&[version]).await.unwrap();
    }
    // Reading the files from this process would drop SQLite's locks on them.
    let shows =
        || std::process::Command::new("grep").args(["-rq", "private", &path]).status().unwrap().success();
    assert!(shows());
    let shared = store.shared().clone();
    let scrubbed = tokio::spawn(async move { shared.scrub().await });
    while !scrubbed.is_finished() {
        model.advance(&store, 1).await;
        tokio::task::yield_now().await;
    }
    scrubbed.await.unwrap().unwrap();
    assert!(!shows());
    model.assert_matches(&*store).await;
    drop(store);
    model.assert_matches(&*Fixture::open(&path).await).await;
}
