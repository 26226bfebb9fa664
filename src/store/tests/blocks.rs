use super::*;

on_every_store!(
    a_block_id_is_taken_only_once,
    only_unpinned_blocks_are_deleted,
    a_kept_block_goes_with_its_last_pin,
    pins_stop_at_zero_and_leave_the_parts_alone,
    blocks_are_listed_and_found_across_steps_and_shelves,
);

fn pinning(pins: &[(BlockId, i64)]) -> Commit {
    Commit { pins: pins.to_vec(), ..commit_of([]) }
}

async fn listed(store: &Fixture, shelf: Shelf) -> Vec<BlockInfo> {
    store.blocks(shelf, None, Order::OldestFirst, usize::MAX).await.unwrap()
}

async fn a_block_id_is_taken_only_once(store: &Fixture) {
    let id = store.apply(block_of("first", &[], 0)).await;
    let clash = Commit { id, writes: vec![create("a")], ..block_of("second", &[], 0) };
    assert_eq!(store.shared().commit(&clash).await.unwrap(), CommitOutcome::Conflicts(Vec::new()));
    assert_eq!(
        store.block_parts(&[id, clash.block.unwrap().id], Part::Bodies).await.unwrap(),
        [Some("first".into()), None]
    );
    assert_eq!(store.block_parts(&[id], Part::Notes).await.unwrap(), [Some("notes".into())]);
}

async fn only_unpinned_blocks_are_deleted(store: &Fixture) {
    let (pinned, free) =
        (store.apply(block_of("", &[1], 2)).await, store.apply(block_of(vec![7; 9_000], &[1], 0)).await);
    let before = listed(store, Shelf::History).await;
    assert!(before[1].size > 9_000);
    assert_eq!(store.history_size().await.unwrap(), before[0].size + before[1].size);
    store.shared().delete_blocks(&[pinned, free, fresh_id()]).await.unwrap();
    store.apply(pinning(&[(pinned, -2), (free, 1), (pinned, 1)])).await;
    assert_eq!(listed(store, Shelf::History).await, [BlockInfo { pins: 1, ..before[0] }]);
    store.apply(pinning(&[(pinned, -1), (free, -5)])).await;
    assert_eq!(store.find_blocks(1, 10).await.unwrap(), [pinned]);
    store.delete_blocks(&[pinned]).await.unwrap();
    assert_eq!(store.history_size().await.unwrap(), 0);
    assert_eq!(store.block_parts(&[pinned, free], Part::Bodies).await.unwrap(), [None, None]);
}

async fn pins_stop_at_zero_and_leave_the_parts_alone(store: &Fixture) {
    let id = store.apply(block_of("", &[], 1)).await;
    for (change, pins) in [(-3, 0), (70_000, 70_000)] {
        store.apply(pinning(&[(id, change)])).await;
        assert_eq!(listed(store, Shelf::History).await[0].pins, pins);
    }
    assert_eq!(
        store.block_parts(&[fresh_id(), id], Part::Notes).await.unwrap(),
        [None, Some("notes".into())]
    );
    assert_eq!(store.block_parts(&[id], Part::Bodies).await.unwrap(), [Some("".into())]);
}

async fn a_kept_block_goes_with_its_last_pin(store: &Fixture) {
    let id = store.apply(block_of("many bodies", &[1, 2], 2)).await;
    let size = listed(store, Shelf::History).await[0].size;
    let cut = Block { id, id_hashes: vec![2], notes: "cut".into(), bodies: "one".into() };
    assert!(!store.rewrite_block(&cut, size + 1, Shelf::Kept).await.unwrap());
    assert!(store.rewrite_block(&cut, size, Shelf::Kept).await.unwrap());
    assert_eq!((store.history_size().await.unwrap(), listed(store, Shelf::Kept).await[0].pins), (0, 2));
    assert_eq!(
        (store.find_blocks(1, 9).await.unwrap(), store.find_blocks(2, 9).await.unwrap()),
        (vec![], vec![id])
    );
    store.apply(pinning(&[(id, -1)])).await;
    assert_eq!(store.block_parts(&[id], Part::Bodies).await.unwrap(), [Some("one".into())]);
    store.apply(pinning(&[(id, -1)])).await;
    assert_eq!(store.block_parts(&[id], Part::Bodies).await.unwrap(), [None]);
    assert!(!store.rewrite_block(&cut, size, Shelf::Kept).await.unwrap());

    // Its last pin can also go while it is being cut down.
    let id = store.apply(block_of("many bodies", &[1, 2], 0)).await;
    assert!(store.rewrite_block(&Block { id, ..cut }, size, Shelf::Kept).await.unwrap());
    assert_eq!((listed(store, Shelf::Kept).await, listed(store, Shelf::History).await), (vec![], vec![]));
}

async fn blocks_are_listed_and_found_across_steps_and_shelves(store: &Fixture) {
    let mut ids = Vec::new();
    for number in 0..50 {
        ids.push(store.apply(block_of("", &[0xff00_2e25, 0x7e00_0000 + number % 5], 1)).await);
    }
    let page = async |from, order, limit| {
        let blocks = store.shared().blocks(Shelf::History, from, order, limit).await.unwrap();
        blocks.iter().map(|block| block.id).collect::<Vec<_>>()
    };
    assert_eq!(page(Some(ids[9]), Order::OldestFirst, 20).await, ids[10..30]);
    assert_eq!(page(Some(ids[2]), Order::NewestFirst, 20).await, [ids[1], ids[0]]);
    assert_eq!(page(None, Order::NewestFirst, 1).await, [ids[49]]);
    let kept = Block { id: ids[45], id_hashes: vec![0x7e00_0000], ..Block::default() };
    assert!(
        store.rewrite_block(&kept, listed(store, Shelf::History).await[45].size, Shelf::Kept).await.unwrap()
    );
    let matching: Vec<_> = ids.iter().copied().step_by(5).rev().collect();
    assert_eq!(store.find_blocks(0x7e00_0000, 100).await.unwrap(), matching);
    assert_eq!(store.find_blocks(0x7e00_0000, 3).await.unwrap(), matching[..3]);
    assert_eq!(store.find_blocks(0xff00_2e25, 100).await.unwrap().len(), 49);
}
