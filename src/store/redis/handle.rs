//! One partition of a Redis store.

use async_trait::async_trait;
use bytes::Bytes;
use redis::{ToRedisArgs, Value};
use tokio::sync::Mutex;

use super::block::{Shelved, bodies_in};
use super::keys::hex_id;
use super::link::Link;
use super::scripts::{BLOCKS, COMMIT, commit_call};
use crate::event::{ObjectName, Text};
use crate::store::{
    Block, BlockId, BlockInfo, Commit, CommitId, CommitOutcome, Conflict, DueEntry, DueQuery, Head, Order,
    PageId, Part, Partition, Result, Shelf, StoreError, Stored, newest_first,
};
use crate::time::Timestamp;

/// Blocks that one script covers. Redis serves no one else meanwhile.
const BLOCK_STEP: usize = if cfg!(test) { 16 } else { 1_000 };

pub(super) struct Handle {
    pub(super) link: Link,
    /// Redis remembers this writer's last commit, to know it again if the reply is lost.
    writer: String,
    /// Numbered, so that one that was given up cannot be applied after a later one.
    attempts: Mutex<u64>,
}

impl Handle {
    pub(super) fn new(link: Link) -> Result<Self> {
        let writer =
            format!("{:016x}", getrandom::u64().map_err(|error| StoreError::unavailable(error.to_string()))?);
        Ok(Self { link, writer, attempts: Mutex::new(0) })
    }

    async fn values(&self, keys: Vec<impl ToRedisArgs>) -> Result<Vec<Option<Bytes>>> {
        if keys.is_empty() { Ok(Vec::new()) } else { self.link.read("MGET", keys).await }
    }

    /// Redis cuts them out, as the bodies are several times their size.
    async fn notes(&self, blocks: &[BlockId]) -> Result<Vec<Option<Bytes>>> {
        let mut notes = Vec::with_capacity(blocks.len());
        for blocks in blocks.chunks(BLOCK_STEP) {
            let ids: Vec<_> = blocks.iter().copied().map(hex_id).collect();
            notes.extend(self.link.run::<Vec<Option<Bytes>>>(&BLOCKS, ("notes", ids)).await?);
        }
        Ok(notes)
    }

    async fn bodies(&self, blocks: &[BlockId]) -> Result<Vec<Option<Bytes>>> {
        let values = self.values(blocks.iter().map(|id| self.link.keys.block(*id)).collect()).await?;
        let bodies = |value: Bytes| bodies_in(&value).ok_or_else(|| damaged("a block"));
        values.into_iter().map(|value| value.map(bodies).transpose()).collect()
    }
}

fn damaged(what: &str) -> StoreError {
    StoreError::Damaged(format!("{what} in Redis cannot be read"))
}

fn stored(value: Option<Bytes>) -> Result<Option<Stored>> {
    let Some(value) = value else { return Ok(None) };
    let version = value.first_chunk().ok_or_else(|| damaged("a record"))?;
    Ok(Some(Stored { version: CommitId(u64::from_be_bytes(*version)), record: value.slice(8..) }))
}

fn block_id(hex: &str) -> Result<BlockId> {
    u64::from_str_radix(hex, 16).map(CommitId).map_err(|_| damaged("a block's id"))
}

fn shelf_name(shelf: Shelf) -> &'static str {
    match shelf {
        Shelf::History => "history",
        Shelf::Kept => "kept",
    }
}

/// Where a shelf is read from, going down.
fn below(block: Option<BlockId>) -> String {
    block.map_or("+".into(), |id| format!("({}", hex_id(id)))
}

fn count(limit: usize) -> i64 {
    limit.min(i32::MAX as usize) as i64
}

/// The arguments of a `ZRANGE`. With a limit of zero the range is empty.
fn ranks(offset: usize, limit: usize) -> (i64, i64, &'static str) {
    let (first, last) = if limit == 0 { (1, 0) } else { (count(offset), count(offset) + count(limit) - 1) };
    (first, last, "WITHSCORES")
}

/// The bounds of all members that start with `prefix`. No UTF-8 has the byte 0xFF.
pub(super) fn starting_with(prefix: &str) -> (Vec<u8>, Vec<u8>) {
    ([b"[", prefix.as_bytes()].concat(), [b"(", prefix.as_bytes(), b"\xff"].concat())
}

fn time(score: f64) -> Timestamp {
    Timestamp::from_micros(score as i64)
}

#[async_trait]
impl Partition for Handle {
    async fn records(&self, objects: &[ObjectName]) -> Result<Vec<Option<Stored>>> {
        let keys = objects.iter().map(|object| self.link.keys.record(object)).collect();
        self.values(keys).await?.into_iter().map(stored).collect()
    }

    async fn pages(&self, pages: &[(ObjectName, PageId)]) -> Result<Vec<Option<Bytes>>> {
        self.values(pages.iter().map(|(object, id)| self.link.keys.page(object, *id)).collect()).await
    }

    async fn commit(&self, commit: &Commit) -> Result<CommitOutcome> {
        let mut attempt = self.attempts.lock().await;
        *attempt += 1;
        let call = commit_call(&self.link.keys, &self.writer, *attempt, commit);
        let Value::Array(conflicts) = self.link.write(&COMMIT, call).await? else {
            return Ok(CommitOutcome::Committed);
        };
        let conflict = |conflict| {
            let (write, reserved, current) =
                redis::from_redis_value(conflict).map_err(|_| damaged("a conflict"))?;
            Ok(Conflict { write, current: stored(current)?, reserved })
        };
        conflicts.into_iter().map(conflict).collect::<Result<_>>().map(CommitOutcome::Conflicts)
    }

    async fn heads(&self, family: &str, offset: usize, limit: usize) -> Result<Vec<Head>> {
        let heads: Vec<(String, f64)> =
            self.link.read("ZRANGE", (self.link.keys.heads(family), ranks(offset, limit))).await?;
        Ok(heads.into_iter().map(|(group, due)| Head { group: group.into(), due: time(due) }).collect())
    }

    async fn due(&self, queries: &[DueQuery]) -> Result<Vec<Vec<DueEntry>>> {
        let read = |query: &DueQuery| {
            let key = self.link.keys.due(&query.queue);
            let limit = ("LIMIT", count(query.offset), count(query.limit));
            match query.from {
                None => redis::cmd("ZRANGE").arg(key).arg(ranks(query.offset, query.limit)).take(),
                Some(from) => {
                    redis::cmd("ZRANGEBYSCORE").arg((key, from.micros(), "+inf", "WITHSCORES", limit)).take()
                }
            }
        };
        let queues: Vec<Vec<(String, f64)>> =
            self.link.read_each(&queries.iter().map(read).collect::<Vec<_>>()).await?;
        let entry =
            |(name, due): (String, f64)| DueEntry { object: ObjectName::from_stored(&name), due: time(due) };
        Ok(queues.into_iter().map(|entries| entries.into_iter().map(entry).collect()).collect())
    }

    async fn families(&self) -> Result<Vec<Text>> {
        let mut families: Vec<String> = self.link.read("SMEMBERS", self.link.keys.named("families")).await?;
        families.sort_unstable();
        Ok(families.into_iter().map(Text::from).collect())
    }

    async fn names(&self, prefix: &str, after: Option<&ObjectName>, limit: usize) -> Result<Vec<ObjectName>> {
        let (mut from, to) = starting_with(prefix);
        if let Some(after) = after.filter(|after| after.as_str() >= prefix) {
            from = format!("({after}").into_bytes();
        }
        let range = (self.link.keys.named("names"), from, to, "LIMIT", 0, count(limit));
        let names: Vec<String> = self.link.read("ZRANGEBYLEX", range).await?;
        Ok(names.iter().map(|name| ObjectName::from_stored(name)).collect())
    }

    async fn counters(&self) -> Result<Vec<(Text, i64)>> {
        let counters: Vec<(String, i64)> =
            self.link.read("HGETALL", self.link.keys.named("counters")).await?;
        Ok(counters.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    async fn block_parts(&self, blocks: &[BlockId], part: Part) -> Result<Vec<Option<Bytes>>> {
        match part {
            Part::Notes => self.notes(blocks).await,
            Part::Bodies => self.bodies(blocks).await,
        }
    }

    async fn blocks(
        &self,
        shelf: Shelf,
        from: Option<BlockId>,
        order: Order,
        limit: usize,
    ) -> Result<Vec<BlockInfo>> {
        let mut blocks = Vec::<BlockInfo>::new();
        while blocks.len() < limit {
            let from = blocks.last().map(|block| block.id).or(from);
            let range = match order {
                Order::OldestFirst => {
                    ("ZRANGEBYLEX", from.map_or("-".into(), |id| format!("({}~", hex_id(id))), "+")
                }
                Order::NewestFirst => ("ZREVRANGEBYLEX", below(from), "-"),
            };
            let step = BLOCK_STEP.min(limit - blocks.len());
            let listed: Vec<(String, u64, u64)> =
                self.link.run(&BLOCKS, ("list", shelf_name(shelf), range, step)).await?;
            for (id, size, pins) in &listed {
                blocks.push(BlockInfo { id: block_id(id)?, size: *size, pins: *pins });
            }
            if listed.len() < step {
                break;
            }
        }
        Ok(blocks)
    }

    async fn find_blocks(&self, id_hash: u32, limit: usize) -> Result<Vec<BlockId>> {
        let search = |shelf, before| async move {
            let search =
                ("search", shelf_name(shelf), below(before), BLOCK_STEP, id_hash.to_be_bytes().to_vec());
            let (found, next): (Vec<String>, Option<String>) = self.link.run(&BLOCKS, search).await?;
            let found = found.iter().map(|id| block_id(id)).collect::<Result<_>>()?;
            Ok((found, next.as_deref().map(block_id).transpose()?))
        };
        newest_first(limit, search).await
    }

    async fn delete_blocks(&self, blocks: &[BlockId]) -> Result<()> {
        for blocks in blocks.chunks(BLOCK_STEP) {
            let ids: Vec<_> = blocks.iter().copied().map(hex_id).collect();
            self.link.write::<()>(&BLOCKS, BLOCKS.call(&self.link.keys, ("delete", ids))).await?;
        }
        Ok(())
    }

    async fn rewrite_block(&self, block: &Block, expected_size: u64, shelf: Shelf) -> Result<bool> {
        let rewrite = ("rewrite", expected_size, shelf_name(shelf), Shelved { id: block.id, block, pins: 0 });
        self.link.write(&BLOCKS, BLOCKS.call(&self.link.keys, rewrite)).await
    }

    async fn history_size(&self) -> Result<u64> {
        Ok(self.link.read::<Option<u64>>("GET", self.link.keys.named("history-size")).await?.unwrap_or(0))
    }

    /// Asks the primary to rewrite the files that it keeps. Its replicas' files are beyond reach.
    async fn scrub(&self) -> Result<()> {
        let info = super::safety::Info(self.link.read("INFO", "persistence").await?);
        let snapshots: Vec<String> = self.link.read("CONFIG", ("GET", "save")).await.unwrap_or_default();
        let wanted = [
            ("BGREWRITEAOF", None, info.get("aof_enabled") == "1"),
            ("BGSAVE", Some("SCHEDULE"), snapshots.get(1).is_some_and(|rules| !rules.is_empty())),
        ];
        for (command, argument, _) in wanted.into_iter().filter(|(.., wanted)| *wanted) {
            // Managed services deny these, and another partition may have started the same rewrite.
            if let Err(error) = self.link.read::<()>(command, argument).await {
                tracing::info!(%error, command, "Redis did not start to rewrite its files");
            }
        }
        Ok(())
    }
}
