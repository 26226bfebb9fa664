//! What a store holds, as the store itself shows it.

use rusqlite::Connection;

use super::TestApp;

impl TestApp {
    pub(crate) fn database(&self) -> Connection {
        Connection::open(self.path("data/trailhook.db")).unwrap()
    }

    /// How many records there are, and the bytes of all payloads.
    pub(crate) fn contents(&self) -> (usize, usize) {
        let Some(redis) = &self.redis else {
            let query = "SELECT (SELECT count(*) FROM records), (SELECT total(length(bodies)) FROM blocks)";
            let read =
                |row: &rusqlite::Row| Ok((row.get::<_, u32>(0)? as usize, row.get::<_, f64>(1)? as usize));
            return self.database().query_row(query, [], read).unwrap();
        };
        let keys = |kind| redis.run::<Vec<String>>(&format!("KEYS *:{kind}:*"));
        (
            keys("record").len(),
            keys("block").iter().map(|key| redis.run::<usize>(&format!("STRLEN {key}"))).sum(),
        )
    }
}
