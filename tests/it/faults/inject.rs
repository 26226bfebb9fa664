//! The faults. Each proves that it struck, and gives the time that Trailhook took to recover.

use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::rig::{Backend, Form, LEASE, Rig};
use crate::support::redis::wait_until;

/// The slots of the first, a middle and the last partition.
const SLOTS: [u16; 3] = [682, 8_874, 15_701];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    /// kill -9 of a process that has a run open. Timed until that run is made again.
    Kill,
    /// SIGSTOP past the lease. Timed until the other process makes its open run again.
    Freeze,
    /// Like the rest, timed from its end until new events are acknowledged and delivered.
    #[cfg(target_os = "linux")]
    FullDisk,
    ClockStep,
    ScriptFlush,
    RedisRestart,
    DroppedReplies,
    RedisFull,
    /// A replica is promoted while the primary is alive. Timed from the request.
    Failover,
    /// kill -9 of a primary. Timed from the kill, so it includes Redis's own election.
    LostPrimary,
    SlotMigration,
}

impl Fault {
    pub(super) fn all_for(form: Form) -> Vec<Self> {
        let own: &[Self] = match form {
            #[cfg(target_os = "linux")]
            Form::Embedded => &[Self::FullDisk, Self::ClockStep],
            #[cfg(not(target_os = "linux"))]
            Form::Embedded => &[],
            Form::Standalone => &[Self::RedisRestart, Self::DroppedReplies, Self::ClockStep],
            Form::Sentinel => &[Self::Failover, Self::LostPrimary],
            Form::Cluster => &[Self::LostPrimary, Self::SlotMigration],
        };
        let of_redis = if form == Form::Embedded { &[][..] } else { &[Self::ScriptFlush, Self::RedisFull] };
        [&[Self::Kill, Self::Freeze], own, of_redis].concat()
    }
}

impl Rig {
    pub(super) async fn inject(&mut self, fault: Fault) -> Duration {
        sleep(Duration::from_millis(self.random.u64(200..900)));
        match fault {
            Fault::Kill => return self.kill().await,
            Fault::Freeze => return self.freeze(),
            Fault::Failover | Fault::LostPrimary => return self.change_primary(fault == Fault::LostPrimary),
            #[cfg(target_os = "linux")]
            Fault::FullDisk => self.fill_disk(),
            Fault::ClockStep => self.step_clock().await,
            Fault::ScriptFlush => self.backend.servers().iter().for_each(|server| server.run("SCRIPT FLUSH")),
            Fault::RedisRestart => self.restart_redis(),
            Fault::DroppedReplies => self.drop_replies(),
            Fault::RedisFull => self.fill_redis(),
            Fault::SlotMigration => self.migrate(),
        }
        self.time_recovery(Instant::now())
    }

    /// Sends enough events to reach every partition of a Cluster, nearly always, and awaits them.
    fn time_recovery(&self, since: Instant) -> Duration {
        let count = if matches!(self.backend, Backend::Cluster(_)) { 36 } else { 4 };
        let probes: Vec<_> = (0..count).map(|_| self.traffic.probe(false)).collect();
        let traffic = &self.traffic;
        std::thread::scope(|scope| {
            for probe in &probes {
                scope.spawn(|| wait_until("intake to recover", || traffic.send(&mut None, *probe)));
            }
        });
        wait_until("deliveries to recover", || {
            probes.iter().all(|probe| traffic.ledger().has_delivered(*probe))
        });
        since.elapsed()
    }

    /// Opens a run that gets no answer. Gives its node, and a wait for the run to be made again.
    fn hold_a_run(&self) -> (usize, impl Fn() + use<>) {
        let (traffic, probe, mut holder) = (self.traffic.clone(), self.traffic.probe(true), None);
        wait_until("an acknowledgement", || traffic.send(&mut None, probe));
        wait_until("a run to open", || {
            let ledger = traffic.ledger();
            holder = ledger.holder_of(probe.object);
            holder.is_some() || ledger.has_delivered(probe)
        });
        let node = self.nodes.iter().position(|(number, _)| Some(*number) == holder).unwrap_or(0);
        (node, move || wait_until("the run to be made again", || traffic.ledger().has_delivered(probe)))
    }

    async fn kill(&mut self) -> Duration {
        let (index, made_again) = self.hold_a_run();
        sleep(Duration::from_millis(self.random.u64(..700)));
        let (holder, mut node) = self.nodes.remove(index);
        self.traffic.ledger().suspend(holder, None);
        let killed = Instant::now();
        node.kill();
        self.add_node().await;
        made_again();
        killed.elapsed()
    }

    fn freeze(&self) -> Duration {
        let (index, made_again) = self.hold_a_run();
        let (holder, node) = &self.nodes[index];
        self.traffic.ledger().suspend(*holder, None);
        node.signal(Signal::STOP);
        let frozen = Instant::now();
        let taken_over = (self.nodes.len() > 1).then(|| (made_again(), frozen.elapsed()).1);
        sleep(LEASE.mul_f32(1.25).saturating_sub(frozen.elapsed()));
        let thawed = Instant::now();
        self.traffic.ledger().suspend(*holder, Some(thawed + LEASE));
        node.signal(Signal::CONT);
        made_again();
        // With no other process, the time runs from the thaw.
        taken_over.unwrap_or(thawed.elapsed())
    }

    fn await_refusals(&self) {
        let before = self.traffic.refused.load(SeqCst);
        wait_until("answers of 503", || self.traffic.refused.load(SeqCst) > before + 20);
    }

    #[cfg(target_os = "linux")]
    fn fill_disk(&mut self) {
        use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

        let (pid, normal) = (Some(self.nodes[0].1.pid()), getrlimit(Resource::Fsize));
        // Not a multiple of the page size, so that a write can be cut short.
        let current = Some(self.random.u64(10_000..200_000));
        prlimit(pid, Resource::Fsize, Rlimit { current, ..normal }).unwrap();
        self.await_refusals();
        sleep(Duration::from_millis(self.random.u64(..1_500)));
        prlimit(pid, Resource::Fsize, normal).unwrap();
    }

    /// An hour forward, and then more than a lease back.
    async fn step_clock(&mut self) {
        for step in [3_600, -3] {
            let steps = |rig: &Self| rig.nodes[0].1.log().matches("clock stepped").count();
            let before = steps(self);
            self.clock_shift += step;
            if let Backend::Standalone(_, proxy) = &self.backend {
                proxy.mischief.clock_shift.store(self.clock_shift, SeqCst);
            } else {
                std::fs::write(self.setup.path("clock.new"), format!("{:+}", self.clock_shift)).unwrap();
                std::fs::rename(self.setup.path("clock.new"), self.setup.path("clock")).unwrap();
            }
            wait_until("the step to be noticed", || steps(self) > before);
        }
    }

    fn restart_redis(&mut self) {
        let Backend::Standalone(redis, _) = &mut self.backend else { unreachable!() };
        redis.kill();
        self.await_refusals();
        let Backend::Standalone(redis, _) = &mut self.backend else { unreachable!() };
        redis.restart();
    }

    fn drop_replies(&mut self) {
        let Backend::Standalone(_, proxy) = &self.backend else { unreachable!() };
        // A single loss is repaired unseen. A run of them ends in 503 for events that were stored.
        for count in [1, 1, 2, 3, 10] {
            proxy.mischief.replies_to_drop.store(count, SeqCst);
            wait_until("replies to be dropped", || proxy.mischief.replies_to_drop.load(SeqCst) == 0);
            sleep(Duration::from_millis(self.random.u64(..200)));
        }
    }

    fn fill_redis(&mut self) {
        self.backend.servers().iter().for_each(|server| server.run("CONFIG SET maxmemory 1"));
        self.await_refusals();
        sleep(Duration::from_millis(self.random.u64(..1_500)));
        self.backend.servers().iter().for_each(|server| server.run("CONFIG SET maxmemory 0"));
    }

    fn migrate(&mut self) {
        let Backend::Cluster(cluster) = &self.backend else { unreachable!() };
        cluster.migrate(self.random.choice(SLOTS).unwrap(), 200, || sleep(Duration::from_millis(20)));
    }

    fn change_primary(&mut self, kill: bool) -> Duration {
        let began = Instant::now();
        let (servers, primary) = match &mut self.backend {
            Backend::Sentinel(group) if !kill => {
                group.fail_over();
                return self.time_recovery(began);
            }
            Backend::Sentinel(group) => {
                let primary = group.primary();
                (&mut group.servers, primary)
            }
            Backend::Cluster(cluster) => {
                let primary = cluster.owner(self.random.choice(SLOTS).unwrap());
                (&mut cluster.servers, primary)
            }
            Backend::Embedded | Backend::Standalone(..) => unreachable!(),
        };
        servers[primary].kill();
        let recovery = self.time_recovery(began);
        match &mut self.backend {
            Backend::Sentinel(group) => group.servers[primary].restart(),
            Backend::Cluster(cluster) => cluster.servers[primary].restart(),
            Backend::Embedded | Backend::Standalone(..) => unreachable!(),
        }
        recovery
    }
}
