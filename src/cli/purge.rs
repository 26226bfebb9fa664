//! `trailhook purge`.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::ensure;

use super::client::{Client, Refused};
use super::table::counted;
use super::{Global, output};
use crate::operator::view::{PurgeRequest, Purged};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The object to erase, by its id or name
    #[arg(long, value_name = "ID", required_unless_present = "tenant")]
    object: Option<String>,
    /// The account, shop or repository to erase
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
    /// Only what came from this source
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only count what would be erased
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

pub(super) async fn run(args: &Args, global: &Global) -> anyhow::Result<ExitCode> {
    let client = Client::new(global)?;
    let (object, tenant, source) = (args.object.clone(), args.tenant.clone(), args.source.clone());
    let request = PurgeRequest { object, tenant, source, dry_run: true };
    if args.dry_run || !args.yes {
        let found: Purged = client.post("/api/purge", &request).await?;
        let plan = format!("This would erase {}, and all history of them.", describe(found));
        if args.dry_run {
            return output::report(global, &found, || plan);
        }
        confirm(&plan)?;
    }
    let purged: Purged = client.post("/api/purge", &PurgeRequest { dry_run: false, ..request }).await?;
    let events = counted(purged.events, "event");
    output::report(global, &purged, || format!("Erased {}, and {events} from history.", describe(purged)))
}

fn describe(Purged { objects, pending, dead, .. }: Purged) -> String {
    let (pending, dead) = (counted(pending, "pending delivery"), counted(dead, "dead letter"));
    format!("{} with {pending} and {dead}", counted(objects, "object"))
}

fn confirm(plan: &str) -> anyhow::Result<()> {
    ensure!(io::stdin().is_terminal(), "{plan} There is no terminal to ask on: add --yes to go ahead");
    write!(io::stderr(), "{plan} It cannot be undone. Type yes to go ahead: ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(answer.trim().eq_ignore_ascii_case("yes"), Refused("nothing was erased".into()));
    Ok(())
}
